"""An archive's records as plain tuples. The library's higher layer refuses EZTrace's, which define a group twice."""

import heapq
import itertools
import operator
import resource
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import _otf2

Record = tuple[Any, ...]
_DEFINITIONS = (
    *("String", "ClockProperties", "Location", "Region", "Group", "Comm"),
    *("Attribute", "SourceCodeLocation", "MetricMember", "MetricClass"),
)
_EVENTS_AT_ONCE = 50_000
# Of one location. With fewer, it is closed at once, which frees its file and the library's buffer of a megabyte or so.
_READ_AHEAD = 1000
_SPARE_FILES = 64


class TooManyFilesError(Exception):
    """Its argument is the number that we may open."""


class Otf2Archive:
    """Callbacks only take notes, since the library would print whatever they raise."""

    def __init__(self, path: Path) -> None:
        self.definitions = defaultdict[str, list[Record]](list)  # each one's fields, by kind
        self.events_read = 0
        self._open_locations = 0
        self._reader = reader = _otf2.Reader_Open(str(path))
        if not reader:
            raise ValueError("the library cannot open it")
        _otf2.Reader_SetSerialCollectiveCallbacks(reader)
        source, callbacks = _otf2.Reader_GetGlobalDefReader(reader), _otf2.GlobalDefReaderCallbacks_New()
        # The library holds no reference to its callbacks, so we must.
        keepers = {kind: self._keeper(kind) for kind in _DEFINITIONS}
        for kind, keep in keepers.items():
            getattr(_otf2, f"GlobalDefReaderCallbacks_Set{kind}Callback")(callbacks, keep)
        _otf2.Reader_RegisterGlobalDefCallbacks(reader, source, callbacks, None)
        count = _otf2.Reader_ReadAllGlobalDefinitions(reader, source)
        if count < (expected := _otf2.Reader_GetNumberOfGlobalDefinitions(reader)):
            raise ValueError(f"there are {count:,} of {expected:,}")

    def _keeper(self, kind: str) -> Callable[..., None]:
        return lambda _, *fields: self.definitions[kind].append(fields)

    def events(self, locations: dict[int, int], kinds: Iterable[str]) -> Iterator[list[Record]]:
        """Those of the kinds, in order of time. `locations` has each one's number of events.

        A record is a kind, a location, a time and its fields. An `Enter` also has its attributes' values.
        """
        reader, records = self._reader, list[Record]()

        def keeper(kind: str) -> Callable[..., None]:
            return lambda location, time, _, __, ___, *fields: records.append((kind, location, time, fields))

        def enter(location: int, time: int, _: int, __: None, attributes: Any, region: int) -> None:
            count = _otf2.AttributeList_GetNumberOfElements(attributes) if attributes else 0
            values = (_otf2.AttributeList_GetAttributeByIndex(attributes, index) for index in range(count))
            records.append(
                ("Enter", location, time, (region, {key: value.uint64 for key, _, value in values}))
            )

        def metric(location: int, time: int, *fields: Any) -> None:
            *_, key, _, values = fields
            records.append(("Metric", location, time, (key, [value.unsigned_int for value in values])))

        callbacks = _otf2.EvtReaderCallbacks_New()
        keepers = {kind: keeper(kind) for kind in kinds} | {"Enter": enter, "Metric": metric}
        for kind, keep in keepers.items():
            getattr(_otf2, f"EvtReaderCallbacks_Set{kind}Callback")(callbacks, keep)
        for location in locations:
            _otf2.Reader_SelectLocation(reader, location)
        _otf2.Reader_OpenDefFiles(reader)
        _otf2.Reader_OpenEvtFiles(reader)
        streams = (self._events_of(*location, callbacks, records) for location in locations.items())
        merged = heapq.merge(*streams, key=operator.itemgetter(2))
        while batch := list(itertools.islice(merged, _EVENTS_AT_ONCE)):
            yield batch

    def close(self) -> None:
        _otf2.Reader_Close(self._reader)

    def _events_of(
        self, location: int, expected: int, callbacks: Any, records: list[Record]
    ) -> Iterator[Record]:
        """The callbacks put what is read into `records`."""
        count, total = _READ_AHEAD, 0
        try:
            source = self._open(location)
            if source:
                _otf2.Reader_RegisterEvtCallbacks(self._reader, source, callbacks, None)
            while source and count == _READ_AHEAD:
                count = _otf2.Reader_ReadLocalEvents(self._reader, source, _READ_AHEAD)
                total += count
                self.events_read += count
                if count < _READ_AHEAD:
                    _otf2.Reader_CloseEvtReader(self._reader, source)
                    self._open_locations -= 1
                taken, records[:] = records[:], []
                yield from taken
        except _otf2.Error as error:
            raise ValueError(f"{location}.evt cannot be read after {total:,} events ({error})") from None
        if total < expected:
            raise ValueError(f"{location}.evt has {total:,} of {expected:,}")

    def _open(self, location: int) -> Any:
        """Its reader, unless it has no file. Its own definitions map its ids and correct its clock."""
        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if self._open_locations + _SPARE_FILES > allowed:
            if allowed == most:
                raise TooManyFilesError(most)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        if definitions := _otf2.Reader_GetDefReader(self._reader, location):
            _otf2.Reader_ReadAllLocalDefinitions(self._reader, definitions)
            _otf2.Reader_CloseDefReader(self._reader, definitions)
        source = _otf2.Reader_GetEvtReader(self._reader, location)
        self._open_locations += bool(source)
        return source
