"""Picks the few worst of many stretches of time, some of which are one incident seen twice."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from onlinetrace.arrays import Array

MOST_WORST = 3  # slow iterations that a job reports and keeps

Stretch = TypeVar("Stretch", bound=Sequence[int])


def worst_rows(starts: Array, ends: Array, badness: Array) -> list[int]:
    """The worst first. A stretch whose middle lies in a worse one is left out."""
    middles, left = starts + (ends - starts) // 2, badness.astype(float)
    rows: list[int] = []
    while len(rows) < MOST_WORST and len(left) and left[row := int(left.argmax())] > -np.inf:
        rows.append(row)
        left[(starts[row] <= middles) & (middles <= ends[row])] = left[row] = -np.inf
    return rows


def longest(stretches: Sequence[Stretch]) -> list[Stretch]:
    """As `worst_rows`, of a few stretches whose first items are their start and end."""
    starts, ends = (np.array([stretch[item] for stretch in stretches], np.int64) for item in (0, 1))
    return [stretches[row] for row in worst_rows(starts, ends, ends - starts)]
