"""Sets of ranks as text, such as `0-3,7`."""

import re
from collections.abc import Iterable
from itertools import islice

from onlinetrace.errors import InputError

MOST_RANKS = 1 << 24


def format_ranks(ranks: Iterable[int], most_spans: int | None = None) -> str:
    members = set(ranks)
    firsts = sorted(rank for rank in members if rank - 1 not in members)
    lasts = sorted(rank for rank in members if rank + 1 not in members)
    listed = islice(zip(firsts, lasts, strict=True), most_spans)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in listed)


def parse_ranks(text: str) -> list[int]:
    parts = []
    for part in re.sub(r"\s*-\s*", "-", text).replace(",", " ").split() or [""]:
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise InputError(f"{text!r} is not a list of ranks. Write it like 0-63 or 0,4,8-11.")
        parts.append((int(match[1]), int(match[2] or match[1])))
        if parts[-1][1] >= MOST_RANKS:
            raise InputError(f"{text!r} names a rank above {MOST_RANKS - 1}, the highest that is supported.")
    return [rank for first, last in _joined(parts) for rank in range(first, last + 1)]


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The union of (first, last) spans, as few spans in order."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return joined
