"""`onlinetrace.mark`."""

import ctypes
from contextlib import ContextDecorator
from functools import cache
from typing import Any


@cache
def _recorder() -> Any:
    """None in an untraced run."""
    process = ctypes.PyDLL(None)
    return process if hasattr(process, "onlinetrace_begin_mark") else None


class mark(ContextDecorator):
    """Names a range of a rank's time, as `with mark("solve"):` or as a decorator. Untraced, it does nothing."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f'A mark\'s name is text, not {type(name).__name__}. Write mark("solve").')
        self._name = name.replace("\0", " ").encode(errors="replace")

    def __enter__(self) -> None:
        if recorder := _recorder():
            recorder.onlinetrace_begin_mark(self._name)

    def __exit__(self, *_: object) -> None:
        if recorder := _recorder():
            recorder.onlinetrace_end_mark()
