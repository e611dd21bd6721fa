"""Samples: the functions in which the ranks compute."""
