"""Reading a ring while its writer goes on."""

import numpy as np
from numpy.typing import NDArray


class Ring:
    """Records by sequence number. The writer overwrites the oldest and never waits for the reader."""

    def __init__(self, slots: NDArray[np.void], head: NDArray[np.int64]) -> None:
        self._dtype = slots.dtype
        # NumPy copies rows of bytes many times faster than it copies records field by field.
        self._rows = slots.view(np.uint8).reshape(len(slots), -1)
        self._head = head
        self.capacity = len(slots)
        self.texts: dict[int, str] = {}

    @property
    def head(self) -> int:
        """How many records were ever written."""
        return int(self._head)

    def read(self, since: int, until: int | None = None) -> tuple[int, NDArray[np.void]]:
        """The first record's number, and a copy of the records from `since` that are still whole."""
        head = self.head
        first = max(since, self._oldest(head))
        count = max((head if until is None else min(until, head)) - first, 0)
        at = first % self.capacity
        wrapped = max(at + count - self.capacity, 0)
        rows = np.concatenate((self._rows[at : at + count], self._rows[:wrapped]))
        spoilt = min(max(self._oldest(self.head) - first, 0), count)
        return first + spoilt, rows[spoilt:].reshape(-1).view(self._dtype)

    def last(self) -> NDArray[np.void]:
        """The latest record, or none. It is no more than one, however many are written meanwhile."""
        head = self.head
        return self.read(max(head - 1, 0), head)[1]

    def view(self, since: int, until: int) -> tuple[int, NDArray[np.void]]:
        """Like `read`, but in place, and no further than where the ring wraps."""
        first = max(since, self._oldest(self.head))
        at = first % self.capacity
        return first, self._rows[at : at + max(until - first, 0)].reshape(-1).view(self._dtype)

    def search(self, field: str, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each value, the number of the first record whose field, which must rise, is no less.

        Check what is found: the oldest records may be overwritten meanwhile.
        """
        head = self.head
        first, older = self.view(0, head)
        numbers = first + np.searchsorted(older[field], values)
        if (wrap := first + len(older)) < head:
            newer = wrap + np.searchsorted(self.view(wrap, head)[1][field], values)
            numbers = np.where(newer > wrap, newer, numbers)
        return numbers

    def take(self, numbers: NDArray[np.int64]) -> tuple[NDArray[np.void], NDArray[np.bool_]]:
        """A copy of some records, and whether each was there and whole."""
        head = self.head
        rows = self._rows[numbers % len(self._rows)].reshape(-1).view(self._dtype)
        return rows, (numbers >= self._oldest(self.head)) & (numbers < head)

    def _oldest(self, head: int) -> int:
        # The slot at the head is the one being written.
        return max(head - self.capacity + 1, 0)
