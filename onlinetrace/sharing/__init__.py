"""Makes a run small enough to send or to keep, and takes out what is private."""
