"""Cuts regions to a budget: first to fewer steps and, if even one step is too large, to fewer ranks.

A step is an iteration, or a slice of time where there are none. The caller says how many bytes a cut takes.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

# Each try may write the region again, so a search ends once this share of its room is used.
_FULL_ENOUGH = 0.995
_MOST_RANKS_KEPT = 0.9  # of those that were too many, so that few tries are needed
_TRIES_PER_HALVING = 4  # where bytes are not spread evenly over the steps, guessing by proportion is slow


class Cut(NamedTuple):
    steps: int
    ranks: int


class Claim(NamedTuple):
    """A region's claim on a budget. `size` gives the bytes that a number of steps takes."""

    size: Callable[[int], int]
    steps: int
    weight: float


def most_steps(size: Callable[[int], int], steps: int, room: int, full_enough: float = _FULL_ENOUGH) -> int:
    """How many of the steps fit in `room`, which may be none."""
    size = cache(size)
    return _grown(size, 1, steps, room, full_enough) if size(1) <= room else 0


def fewer_ranks(ranks: int, fitting_share: float, fewest: int) -> int | None:
    """How many ranks to try next, if only that share of their bytes fits. None if there can be no fewer."""
    count = max(int(ranks * min(fitting_share, _MOST_RANKS_KEPT)), fewest)
    return count if count < ranks else None


def largest_cut(
    size: Callable[[int, int], int],
    whole: Cut,
    fewest_ranks: int,
    room: int,
    full_enough: float = _FULL_ENOUGH,
) -> Cut | None:
    """`size` gives the bytes of so many steps of so many ranks. None if no cut fits."""
    size = cache(size)
    ranks: int | None = whole.ranks
    while ranks and size(1, ranks) > room:
        ranks = fewer_ranks(ranks, room / size(1, ranks), fewest_ranks)
    if not ranks:
        return None
    return Cut(most_steps(lambda steps: size(steps, ranks), whole.steps, room, full_enough), ranks)


def share(claims: Sequence[Claim], budget: int) -> list[int]:
    """The steps of each claim. In order, each gets one if it fits; what is left goes by weight."""
    sizes = [cache(claim.size) for claim in claims]
    steps, spare = [], budget
    for size in sizes:
        steps.append(int(size(1) <= spare))
        spare -= size(1) * steps[-1]
    kept = [index for index, count in enumerate(steps) if count]

    def grow(index: int, extra: float) -> None:
        nonlocal spare
        size, before = sizes[index], sizes[index](steps[index])
        steps[index] = _grown(size, steps[index], claims[index].steps, before + int(extra), _FULL_ENOUGH)
        spare -= size(steps[index]) - before

    for place, index in reversed(list(enumerate(kept))):
        weight = sum(claims[earlier].weight for earlier in kept[: place + 1])
        grow(index, spare * claims[index].weight / weight if weight else 0)
    for index in kept:
        grow(index, spare)
    return steps


def _grown(size: Callable[[int], int], fits: int, steps: int, room: int, full_enough: float) -> int:
    """The most steps within `room`, from a number that `fits`. Size is nearly in proportion to steps."""
    too_many, tries = steps + 1, 0
    while too_many - fits > 1 and size(fits) < full_enough * room:
        tries += 1
        if too_many > steps:
            guess = fits * room // max(size(fits), 1)
        elif tries % _TRIES_PER_HALVING:
            guess = fits + (too_many - fits) * (room - size(fits)) // (size(too_many) - size(fits))
        else:
            guess = (fits + too_many) // 2
        guess = min(max(guess, fits + 1), too_many - 1)
        fits, too_many = (guess, too_many) if size(guess) <= room else (fits, guess)
    return fits
