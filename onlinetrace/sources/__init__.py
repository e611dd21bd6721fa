"""Where a rank's records come from."""
