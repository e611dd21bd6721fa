"""When work counts as serial. The ledger asks this of a run's totals, and `--balanced` of each burst."""

from typing import Any, TypeVar

from onlinetrace.arrays import Array

Time = TypeVar("Time", float, Array)

_MOST_DONE_BY_OTHERS = 0.1  # of the rank's work there, by the mean other rank
_LEAST_WAITED = 0.85  # of that work
_ONE_RANKS = 2 / 3  # of all the work that is done alone; if no rank has so much, they take turns


def works_alone(work: Time, others_work: Time, others_waiting: Time) -> Any:
    """Whether another rank does next to none of that work, and waits through nearly all of it."""
    return (others_work <= _MOST_DONE_BY_OTHERS * work) & (others_waiting >= _LEAST_WAITED * work)


def is_one_ranks(alone: Time, all_alone: float) -> Any:
    return alone > _ONE_RANKS * all_alone
