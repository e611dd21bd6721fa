"""Users' own analyses."""
