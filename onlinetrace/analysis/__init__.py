"""Works out the findings from the measurements and the replayed regions. It reads no file and makes no words."""
