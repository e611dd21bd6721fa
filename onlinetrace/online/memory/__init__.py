"""Memory over time, against its limit."""
