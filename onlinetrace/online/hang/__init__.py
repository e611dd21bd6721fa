"""Notices a job that hangs, and says who waits for whom."""
