"""Stages and their iterations: how the work repeats, and when it changes."""
