"""The run folder: its layout, its writers and its reader."""
