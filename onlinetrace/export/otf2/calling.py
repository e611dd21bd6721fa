"""OTF2's library takes one record at a time, so native/callbacks.c makes the calls."""

import ctypes
from typing import Any

import _otf2
import numpy as np
from _otf2.Config import conf

from onlinetrace import native
from onlinetrace.arrays import Array, stable_order
from onlinetrace.export.otf2.events import AFTER, Records

_MOST_ARGUMENTS = 10


class RecordCalls:
    """Those for some rows, in order. Every argument is a pointer or an unsigned integer, so it is one 64-bit word."""

    def __init__(self, attributes: Any, kinds: list[Records], call_of_row: Array) -> None:
        self._writer, self._attributes = np.zeros(1, np.int64), np.array([_address(attributes)])
        self._pointed_to: list[Array] = []
        self._callers = np.array([self._caller(kind) for kind in kinds], np.int64)
        sizes, row = [len(kind.rows) for kind in kinds], np.concatenate([kind.rows for kind in kinds])
        place = call_of_row[row] * (AFTER + 1) + np.repeat([kind.place for kind in kinds], sizes)
        self._turns = np.repeat(np.arange(len(kinds)), sizes)[stable_order(place * len(call_of_row) + row)]
        self._made, self._through_row = 0, np.cumsum(np.bincount(row, minlength=len(call_of_row)))

    def write(self, writer: Any, stop: int) -> None:
        """The records that are left of the rows before `stop`."""
        self._writer[0] = _address(writer)
        turns = self._turns[self._made : self._through_row[stop - 1]]
        self._made += len(turns)
        if failure := native.call("call_in_turn", len(turns), turns, self._callers):
            raise _otf2.Error(_otf2.ErrorCode(failure))

    def _caller(self, kind: Records) -> tuple[int | None, ...]:
        """As C's `struct caller`."""
        is_event = kind.function.startswith("EvtWriter")
        columns = [self._attributes[0]] * is_event + list(kind.arguments)
        columns += [values.ctypes.data + values.itemsize * np.arange(len(values)) for values in kind.pointed]
        assert len(columns) < _MOST_ARGUMENTS
        table = np.empty((len(kind.rows), len(columns)), np.int64)
        for place, column in enumerate(columns):
            table[:, place] = column
        self._pointed_to += table, *kind.pointed
        function = ctypes.cast(conf.lib[f"OTF2_{kind.function}"], ctypes.c_void_p).value
        return (
            function,
            (self._writer if is_event else self._attributes).ctypes.data,
            len(columns),
            table.ctypes.data,
        )


def _address(handle: Any) -> int:
    return ctypes.addressof(handle.contents)
