"""Runs users' analyses on a host, and merges their parts."""

import pkgutil
import runpy
from collections.abc import Callable
from functools import cache, reduce
from typing import Any, TypedDict

from onlinetrace.online.custom.api import Analysis, Window
from onlinetrace.online.event_slice import EventSlice
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.tree import protocol

MOST_BYTES = 1_000_000  # of one part or result
_MOST_EVENTS = 1_000_000


class Returned(TypedDict):
    """Of a call of the user's code."""

    value: Any
    error: str | None


AllReturned = dict[str, Returned]  # by the analysis's entry in the configuration


def load(entry: str) -> Analysis:
    place, _, name = entry.rpartition(":")
    kind = runpy.run_path(place)[name] if place.endswith(".py") else pkgutil.resolve_name(entry)
    analysis: Analysis = kind()
    return analysis


# Relays merge without a job, so merging has an instance of its own.
_merger = cache(load)


def _packed(value: Any) -> bytes:
    packed = protocol.encode(protocol.Ask(0, "", value, 0.0, level=0))
    try:
        protocol.decode(packed)
    except protocol.ProtocolError:
        raise TypeError("a dictionary's keys must be numbers or text") from None
    return packed


def guarded(work: Callable[[], Any], encode: Callable[[Any], bytes | str]) -> Returned:
    try:
        value = work()
        if len(encode(value)) > MOST_BYTES:
            return {"value": None, "error": f"it returned more than {MOST_BYTES:,} bytes"}
    except (Exception, SystemExit) as error:
        return {"value": None, "error": f"{type(error).__name__}: {error}"[:300]}
    return {"value": value, "error": None}


def _merge(entry: str, parts: list[Returned]) -> Returned:
    failed = [part for part in parts if part["error"]]
    values = [part["value"] for part in parts]
    return failed[0] if failed else guarded(lambda: reduce(_merger(entry).merge, values), _packed)


class CustomLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._read: dict[tuple[int, int], int] = {}
        self._instance = cache(load)

    def run(self, entries: list[str], origin: int) -> AllReturned | None:
        host = self._host
        if not host.ranks:
            return None
        now, slices = host.now(), []
        for reader in host.readers():
            place = reader.rank, reader.thread
            slices.append(EventSlice(host, reader, now, now, _MOST_EVENTS, self._read.get(place, 0)))
            self._read[place] = slices[-1].first + len(slices[-1])
        window = Window(host, slices, origin)

        def run(entry: str) -> Returned:
            return guarded(lambda: self._instance(entry).leaf(window), _packed)

        return {entry: run(entry) for entry in entries}


def _merge_all(values: list[AllReturned]) -> AllReturned:
    entries = dict.fromkeys(entry for value in values for entry in value)
    return {entry: _merge(entry, [value[entry] for value in values if entry in value]) for entry in entries}


RUN: Step[tuple[list[str], int], AllReturned] = Step(
    "custom.run",
    lambda host, params: host.part(CustomLeaf).run(*params),
    _merge_all,
    delta=lambda parts: parts,
)
