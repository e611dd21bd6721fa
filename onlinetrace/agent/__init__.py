"""The agent: one process per host, between the ranks and the tree."""
