"""Users' own analyses. `Analysis` and `Window` are public; docs/analyses.md is their manual."""

import json
import pkgutil
import runpy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace.analyses.host import Host
from onlinetrace.analyses.stretch import Stretch
from onlinetrace.analyses.watcher import Findings, View, Watcher
from onlinetrace.job import Job
from onlinetrace.records import Op
from onlinetrace.tree import protocol

MOST_BYTES = 1_000_000  # of one part or result
_MOST_EVENTS = 1_000_000
_COLUMNS = ("rank", "thread", "start", "duration", "site", "extra", "peer", "tag", "comm", "bytes", "count")


class Window:
    """What one host's ranks did since the last window."""

    def __init__(self, host: Host, stretches: list[Stretch]) -> None:
        self.host: str = host.name
        self.ranks: list[int] = list(host.ranks)
        self.complete: bool = all(stretch.whole for stretch in stretches)
        self._stretches = stretches

    @cached_property
    def events(self) -> dict[str, NDArray[Any]]:
        """NumPy columns, named as in the trace's files. Some events are lacking unless `complete`."""
        parts = [stretch.columns for stretch in self._stretches]
        names = np.array([op.name.lower() for op in sorted(Op)])
        columns = {name: np.concatenate([part[name] for part in parts]) for name in (*_COLUMNS, "op")}
        return columns | {"op": names[columns["op"]]}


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


def _load(entry: str) -> Analysis:
    place, _, name = entry.rpartition(":")
    kind = runpy.run_path(place)[name] if place.endswith(".py") else pkgutil.resolve_name(entry)
    analysis: Analysis = kind()
    return analysis


# Relays merge without a job, so merging has an instance of its own.
_merger = cache(_load)


def _packed(value: Any) -> bytes:
    return protocol.encode(protocol.Ask(0, "", value, 0.0, level=0))


def _guarded(work: Callable[[], Any], encode: Callable[[Any], bytes | str]) -> dict[str, Any]:
    try:
        value = work()
        if len(encode(value)) > MOST_BYTES:
            return {"error": f"it returned more than {MOST_BYTES:,} bytes"}
    except (Exception, SystemExit) as error:
        return {"error": f"{type(error).__name__}: {error}"[:300]}
    return {"value": value}


def _merge(entry: str, parts: list[dict[str, Any]]) -> dict[str, Any]:
    failed = [part for part in parts if "error" in part]
    values = [part.get("value") for part in parts]
    return failed[0] if failed else _guarded(lambda: reduce(_merger(entry).merge, values), _packed)


class Custom(Watcher):
    """Runs the analyses that the configuration names, and switches off any that fails."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.entries = list(job.config.analyses)  # the front-end's list holds on every host
        self._read: dict[tuple[int, int], int] = {}
        self._instance = cache(_load)
        self._results: dict[str, Any] = {}
        self._failures: list[str] = []

    def leaf(self, host: Host) -> dict[str, Any]:
        if not self.entries or not host.ranks:
            return {}
        now, stretches = host.now(), []
        for tape in host.tapes():
            place = tape.rank, tape.thread
            stretches.append(Stretch(host, tape, now, now, _MOST_EVENTS, self._read.get(place, 0)))
            self._read[place] = stretches[-1].first + len(stretches[-1])
        window = Window(host, stretches)

        def run(entry: str) -> dict[str, Any]:
            return _guarded(lambda: self._instance(entry).leaf(window), _packed)

        return {entry: run(entry) for entry in self.entries}

    @staticmethod
    def merge(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        return {
            entry: _merge(entry, [part[entry] for part in (first, second) if entry in part])
            for entry in first | second
        }

    def root(self, merged: dict[str, Any], view: View) -> Findings:
        announce = []
        for entry, part in merged.items():
            name, outcome = entry.rpartition(":")[2], self._conclude(entry, part, view)
            self._results[name] = outcome.get("value")
            if "error" in outcome and entry in self.entries:
                self.entries.remove(entry)
                announce.append(
                    f"The analysis {name} was switched off at {view.elapsed:.1f} s: {outcome['error']}"
                )
        self._failures += announce
        warnings = {"analysis_failed": " ".join(self._failures)} if self._failures else {}
        return Findings({"analyses": self._results}, warnings, announce)

    def _conclude(self, entry: str, part: dict[str, Any], view: View) -> dict[str, Any]:
        def result() -> Any:
            value = self._instance(entry).root(part["value"], view.site)
            return json.loads(json.dumps(value, allow_nan=False, default=lambda array: array.tolist()))

        return part if "error" in part else _guarded(result, json.dumps)
