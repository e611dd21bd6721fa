"""Samples: the stacks of the ranks' threads, and the functions and lines that they show."""
