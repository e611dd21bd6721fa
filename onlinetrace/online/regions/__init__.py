"""Cutting regions, choosing which to keep, and sharing the budget among them."""
