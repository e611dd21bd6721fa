"""The cores that the job was given, and how many of them it kept busy."""
