"""Which ranks took part in the same collective, and who came last."""

import numpy as np

from onlinetrace.arrays import Array, groups, largest


class Meetings:
    """Each row is one rank's part in a collective. Rows that agree in all the `keys` are of the same one."""

    def __init__(self, *keys: Array) -> None:
        self.of_row, self.examples = groups(*keys)  # the number of each row's meeting, and a row of each
        self.count = len(self.examples)

    def present(self, ranks: Array | None = None) -> Array:
        """For each row, how many ranks its meeting has. A row stands for one, or for as many as `ranks` says."""
        return np.asarray(np.bincount(self.of_row, ranks, self.count)[self.of_row], np.int64)

    def last_to_arrive(self, start: Array) -> Array:
        """For each meeting, the row that began last. Of rows that began together, it is the later one."""
        return largest(self.of_row, start, self.count)


def waiting_time(start: Array, end: Array, last_start: Array) -> Array:
    """How much of each rank's part lay before the last rank began. A rank may leave before that."""
    return np.asarray(np.maximum(np.minimum(last_start, end) - start, 0))
