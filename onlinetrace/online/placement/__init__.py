"""Where the ranks run: their hosts and cores, hosts that are slow, and ranks that share a core."""
