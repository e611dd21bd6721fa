"""Shares a budget between regions. Sizes are measured by writing, never estimated."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

# A search over many steps ends once this share of its room is used: each try writes the region again.
_FULL_ENOUGH = 0.995


class Claim(NamedTuple):
    """`size` gives the bytes that a number of steps takes, and remembers its answers."""

    size: Callable[[int], int]
    steps: int
    weight: float


def share(claims: Sequence[Claim], budget: int) -> list[int]:
    """The steps of each claim. In order, each gets one if it fits; what is left goes by weight."""
    steps, spare = [], budget
    for claim in claims:
        steps.append(int(claim.size(1) <= spare))
        spare -= claim.size(1) * steps[-1]
    kept = [i for i, count in enumerate(steps) if count]

    def grow(i: int, room: float) -> None:
        nonlocal spare
        had = claims[i].size(steps[i])
        steps[i] = _most(claims[i], steps[i], had + int(room))
        spare -= claims[i].size(steps[i]) - had

    for place, i in reversed(list(enumerate(kept))):
        weight = sum(claims[j].weight for j in kept[: place + 1])
        grow(i, spare * claims[i].weight / weight if weight else 0)
    for i in kept:
        grow(i, spare)
    return steps


def _most(claim: Claim, fits: int, room: int) -> int:
    """The most steps within `room`, from a number that `fits`. Size is nearly in proportion to steps."""
    too_many = claim.steps + 1
    while too_many - fits > 1 and claim.size(fits) < _FULL_ENOUGH * room:
        size = claim.size(fits)
        if too_many > claim.steps:
            guess = fits * room // size
        else:
            guess = fits + (too_many - fits) * (room - size) // (claim.size(too_many) - size)
        guess = min(max(guess, fits + 1), too_many - 1)
        fits, too_many = (guess, too_many) if claim.size(guess) <= room else (fits, guess)
    return fits
