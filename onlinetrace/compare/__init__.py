"""Across runs: comparison, scaling and variability, as pure functions of what run folders hold."""
