"""Turns what the replay finds in the kept regions into the report's answers, and into predictions."""
