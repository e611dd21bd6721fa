"""Paraver's .prv, .pcf and .row, with the event types and values that Extrae uses."""
