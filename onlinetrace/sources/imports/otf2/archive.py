"""An archive's records as plain tuples. The library's higher layer refuses EZTrace's, which define a group twice."""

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


class Archive:
    """Callbacks only take notes, since the library would print whatever they raise."""

    def __init__(self, path: Path) -> None:
        self.definitions = defaultdict[str, list[Record]](list)  # each one's fields, by kind
        self._reader = reader = _otf2.Reader_Open(str(path))
        if not reader:
            raise ValueError("the library cannot open it")
        _otf2.Reader_SetSerialCollectiveCallbacks(reader)
        source, callbacks = _otf2.Reader_GetGlobalDefReader(reader), _otf2.GlobalDefReaderCallbacks_New()
        keepers = {
            kind: self._keeper(kind) for kind in _DEFINITIONS
        }  # the library holds no reference to them
        for kind, keep in keepers.items():
            getattr(_otf2, f"GlobalDefReaderCallbacks_Set{kind}Callback")(callbacks, keep)
        _otf2.Reader_RegisterGlobalDefCallbacks(reader, source, callbacks, None)
        count = _otf2.Reader_ReadAllGlobalDefinitions(reader, source)
        if count < (expected := _otf2.Reader_GetNumberOfGlobalDefinitions(reader)):
            raise ValueError(f"there are {count:,} of {expected:,}")

    def _keeper(self, kind: str) -> Callable[..., None]:
        return lambda _, *fields: self.definitions[kind].append(fields)

    def events(self, locations: Iterable[int], kinds: Iterable[str]) -> Iterator[tuple[list[Record], int]]:
        """In order of time: those of the kinds, and how many were read.

        A record is a kind, a location, a time and its fields. An `Enter` also has its attributes' values.
        """
        reader, records = self._reader, list[Record]()

        def keeper(kind: str) -> Callable[..., None]:
            return lambda location, time, _, __, *fields: records.append((kind, location, time, fields))

        def enter(location: int, time: int, _: None, attributes: Any, region: int) -> None:
            count = _otf2.AttributeList_GetNumberOfElements(attributes) if attributes else 0
            found = (_otf2.AttributeList_GetAttributeByIndex(attributes, index) for index in range(count))
            records.append(
                ("Enter", location, time, (region, {key: value.uint64 for key, _, value in found}))
            )

        def metric(location: int, time: int, _: None, __: Any, key: int, ___: Any, values: list[Any]) -> None:
            records.append(("Metric", location, time, (key, [value.unsigned_int for value in values])))

        self._open_files(list(locations))
        source, callbacks = _otf2.Reader_GetGlobalEvtReader(reader), _otf2.GlobalEvtReaderCallbacks_New()
        keepers = {kind: keeper(kind) for kind in kinds} | {"Enter": enter, "Metric": metric}
        for kind, keep in keepers.items():
            getattr(_otf2, f"GlobalEvtReaderCallbacks_Set{kind}Callback")(callbacks, keep)
        _otf2.Reader_RegisterGlobalEvtCallbacks(reader, source, callbacks, None)
        count = _EVENTS_AT_ONCE
        while count == _EVENTS_AT_ONCE:
            count = _otf2.Reader_ReadGlobalEvents(reader, source, _EVENTS_AT_ONCE)
            yield records, count
            records.clear()

    def close(self) -> None:
        _otf2.Reader_Close(self._reader)

    def _open_files(self, locations: list[int]) -> None:
        """A location's own definitions map its ids and correct its clock."""
        reader = self._reader
        for location in locations:
            _otf2.Reader_SelectLocation(reader, location)
        _otf2.Reader_OpenDefFiles(reader)
        _otf2.Reader_OpenEvtFiles(reader)
        for location in locations:
            if own := _otf2.Reader_GetDefReader(reader, location):
                _otf2.Reader_ReadAllLocalDefinitions(reader, own)
                _otf2.Reader_CloseDefReader(reader, own)
            if not _otf2.Reader_GetEvtReader(reader, location):
                raise ValueError(f"the events of location {location} cannot be opened")
        _otf2.Reader_CloseDefFiles(reader)
