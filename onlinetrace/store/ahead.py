"""Makes the next batch on another core. NumPy, Arrow and our C release the interpreter's lock as they work."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Batch = TypeVar("_Batch")


def ahead(batches: Iterator[_Batch]) -> Iterator[_Batch]:
    """Each is made while the one before it is used. None of them is None."""
    with ThreadPoolExecutor(1) as thread:
        try:
            coming = thread.submit(next, batches, None)
        except RuntimeError as error:  # there is no room for a thread
            raise MemoryError(str(error)) from None
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch
