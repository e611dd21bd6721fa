"""`Analysis` and `Window` are public; docs/analyses.md is their manual."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace.model.records import Op
from onlinetrace.online.event_slice import EventSlice
from onlinetrace.online.host import Host

_COLUMNS = (
    *("rank", "thread", "start", "duration", "site", "extra", "peer", "tag", "comm", "bytes", "count"),
    *("since", "cluster", "op"),
)


class Window:
    """What one host's ranks did since the last window."""

    def __init__(self, host: Host, slices: list[EventSlice], origin: int) -> None:
        self.host: str = host.name
        self.ranks: list[int] = list(host.ranks)
        self.complete: bool = all(events.whole for events in slices)
        self._slices, self._origin = slices, origin

    @cached_property
    def events(self) -> dict[str, NDArray[Any]]:
        """NumPy columns, named as in the trace's files. Some events are lacking unless `complete`."""
        parts = [events.columns for events in self._slices]
        names = np.array([op.name.lower() for op in sorted(Op)])
        columns = {name: np.concatenate([part[name] for part in parts]) for name in _COLUMNS}
        times = {name: columns[name] - self._origin for name in ("start", "since")}
        return columns | times | {"op": names[columns["op"]]}


class Analysis(ABC):
    """Made with no arguments. `leaf` and `root` may keep state between windows; `merge` may not."""

    @abstractmethod
    def leaf(self, window: Window) -> Any:
        """One host's part: numbers, text, lists, dictionaries and NumPy arrays."""

    @abstractmethod
    def merge(self, first: Any, second: Any) -> Any:
        """Two parts as one. The order and the grouping are not fixed."""

    @abstractmethod
    def root(self, merged: Any, site: Callable[[int], dict[str, Any]]) -> Any:
        """The result for the report, as JSON data. `site` gives the names of a site's id."""
