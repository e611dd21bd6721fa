"""Ordinary faults with their real fixes, and healthy runs, against which the report's advice is scored."""
