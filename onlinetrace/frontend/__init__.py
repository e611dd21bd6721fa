"""The front-end: one per job. It closes windows, decides what to keep and writes the reports."""
