"""Ranks wait for others that have more work."""

from onlinetrace.analysis.cause import Cause


class Imbalance(Cause):
    is_computing = True
