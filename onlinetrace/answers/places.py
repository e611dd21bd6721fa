"""Sites, bursts and ranks in words."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from onlinetrace.store.layout import Json

_MOST_SPANS = 6


class Places:
    def __init__(self, sites: dict[str, Json]) -> None:
        self._sites = sites

    def call(self, site: int) -> str:
        return str(self._entry(site).get("call") or "MPI")

    def code(self, site: int) -> str | None:
        return self._entry(site).get("code")

    def call_at(self, site: int) -> str:
        code = self.code(site)
        return " at ".join(dict.fromkeys(filter(None, (self.call(site), code))))

    def burst(self, previous: int, site: int) -> str | None:
        """The code that runs between two calls."""
        first, last = self._entry(previous), self._entry(site)
        if (
            first.get("line")
            and last.get("line")
            and first["file"] == last["file"]
            and first["line"] < last["line"]
        ):
            return f"{first['code']}-{last['line']}"
        return " to ".join(dict.fromkeys(filter(None, (first.get("code"), last.get("code"))))) or None

    def order(self, site: int) -> tuple[str, int, str, int]:
        """Sorts sites as they stand in the source."""
        entry = self._entry(site)
        return (
            entry.get("file") or "",
            entry.get("line") or 0,
            entry.get("code") or "",
            entry.get("offset") or 0,
        )

    def _entry(self, site: int) -> Json:
        return self._sites.get(str(site), {})


def rank_list(ranks: Collection[int]) -> str:
    """Such as `0-3,7`, cut short where it would not be read."""
    ordered = np.sort(np.fromiter(ranks, int))
    starts = np.append(np.flatnonzero(np.diff(ordered, prepend=-2) > 1), len(ordered))[: _MOST_SPANS + 1]
    shown = ",".join("-".join(dict.fromkeys(map(str, ordered[[a, b - 1]]))) for a, b in pairwise(starts))
    return f"{shown} and {len(ordered) - starts[-1]:,} more" if starts[-1] < len(ordered) else shown


def who(ranks: Collection[int]) -> str:
    return f"rank{'s' * (len(ranks) != 1)} {rank_list(ranks)}"
