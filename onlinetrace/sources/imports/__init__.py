"""Other tools' traces, as recordings."""
