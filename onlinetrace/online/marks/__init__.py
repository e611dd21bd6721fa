"""Marks: the ranges that the application names."""
