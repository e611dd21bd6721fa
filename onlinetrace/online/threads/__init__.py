"""Threads: OpenMP's parallel regions, and the CPU time of all other threads."""
