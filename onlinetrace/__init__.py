"""Watches an MPI job as it runs and keeps a small, representative trace.

The names in `__all__` are the whole public API. They load on first use, so that our own processes start quickly.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from onlinetrace.errors import InputError, RunFolderError

if TYPE_CHECKING:
    from onlinetrace.marks import mark
    from onlinetrace.online.custom.api import Analysis, Window
    from onlinetrace.store.run import Run

__all__ = ["Analysis", "InputError", "Run", "RunFolderError", "Window", "mark", "open"]

_HOMES = {"Analysis": "online.custom.api", "Window": "online.custom.api", "Run": "store.run", "mark": "marks"}


def open(path: str | os.PathLike[str]) -> "Run":
    """Open the folder of a running or finished job, or an archive from `onlinetrace share`."""
    from onlinetrace.store.run import Run

    return Run(path)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'onlinetrace' has no attribute {name!r}")
    return getattr(import_module(f"onlinetrace.{_HOMES[name]}"), name)
