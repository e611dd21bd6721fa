"""Whether bad endings are explained, and good jobs left in peace. docs/figures.md has the results."""
