"""Across runs: comparison, scaling and variability. The results are data, and report/ has their words."""
