"""A bad ending: which rank ended first, how and where."""
