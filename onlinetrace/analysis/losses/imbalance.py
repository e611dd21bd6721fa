"""Ranks wait for others that have more work."""

from onlinetrace.analysis.sharing_out import SharedOut


class Imbalance(SharedOut):
    pass
