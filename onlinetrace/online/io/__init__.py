"""I/O: the time and bytes of each file."""
