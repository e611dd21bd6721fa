"""Windows: the exact totals, the clusters of bursts, and the stages."""
