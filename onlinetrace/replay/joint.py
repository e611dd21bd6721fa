"""Collectives outside MPI: which spans belong together, and who came last."""

from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, largest


class Joint(NamedTuple):
    """The spans of the collectives whose members are all there."""

    spans: Array
    collective: Array  # the number of each span's
    last: Array  # each collective's span that began last
    waiting: Array  # each span's time before that


def pair_collectives(rows: Columns) -> Joint:
    at = np.flatnonzero(rows["ordinal"] >= 0)
    collective, _ = groups(rows["group"][at], rows["ordinal"][at])
    at = at[np.bincount(collective)[collective] == rows["members"][at]]
    collective, examples = groups(rows["group"][at], rows["ordinal"][at])
    last = at[largest(collective, rows["start"][at], len(examples))]
    waiting = np.minimum(rows["start"][last][collective], rows["end"][at]) - rows["start"][at]
    return Joint(at, collective, last, waiting)
