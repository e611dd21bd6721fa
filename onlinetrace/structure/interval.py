"""How long a window should be. All in seconds."""

import math

SHORTEST = 0.4
LONGEST = 10.0
# A window is this part of the time for which nothing has changed. It may be long if a change cuts it short.
UNSETTLED, SETTLED, GUARDED = 0.1, 0.12, 0.6
_MANY_PERIODS = 8  # in a window with so many, a part of one does not matter
_ROUNDED_DOWN = 0.2  # of a period; a window that is longer than whole ones by more gets a further one
_NEARLY_SHORTEST = 0.7  # a window that a host ended early still counts, down to this share of SHORTEST
_ENOUGH_PERIODS = 3  # fewer must be about a whole number
_OFF_WHOLE = 0.15  # of a period


def automatic(age: float, part: float, period: float | None) -> float:
    """The result is a whole number of any period that is not tiny."""
    length = min(max(part * age, SHORTEST), LONGEST)
    if period and length < _MANY_PERIODS * period:
        length = math.ceil(length / period - _ROUNDED_DOWN) * period if length > period else period
    # A very long iteration is several windows, so that reports and hangs do not wait for it.
    return length / math.ceil(length / LONGEST)


def is_enough(length: float, period: float | None, fixed: float | None) -> bool:
    """Whether windows of this total length show a fair mix of the work."""
    if length < _NEARLY_SHORTEST * min(fixed or SHORTEST, SHORTEST):
        return False
    periods = length / period if period else math.inf
    if periods >= _ENOUGH_PERIODS:
        return True
    # Fixed windows cannot be fitted to the period, so the nearest that they come must do.
    return periods > 0.9 and abs(periods - round(periods)) <= max(_OFF_WHOLE, 0.6 * (fixed or 0) / length)
