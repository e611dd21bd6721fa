"""Tells spinning on a poll, which is waiting, from work that polls now and then."""

import re

from onlinetrace.insight.arrays import Array

POLL = re.compile(r"MPI_(Test|Im?probe|Parrived|Win_test|Request_get_status)")
_LEAST_WORK = 1e-6


def is_spinning(seconds_between: Array, polls: Array) -> Array:
    """Whether the time between that many polls is only the loop around them."""
    return seconds_between < _LEAST_WORK * polls
