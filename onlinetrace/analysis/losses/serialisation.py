"""Ranks with equal work take turns."""

from onlinetrace.analysis.cause import Cause


class Serialisation(Cause):
    is_computing = True
