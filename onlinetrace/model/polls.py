"""Tells spinning on a poll, which is waiting, from work that polls now and then."""

from onlinetrace.arrays import Array

_LEAST_WORK = 1e-6


def is_spinning(seconds_between: Array | float, polls: Array | int) -> Array | bool:
    """Whether the time between that many polls is only the loop around them."""
    return seconds_between < _LEAST_WORK * polls
