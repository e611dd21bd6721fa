"""Puts findings and notices into words. Nothing else writes a sentence of a report."""
