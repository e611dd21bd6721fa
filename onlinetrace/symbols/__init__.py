"""Names for call sites, from the files that the ranks were running."""
