"""Writes kept regions in the formats of other tools: one module or package for each."""
