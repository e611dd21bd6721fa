"""Imports scikit-learn without the parts that DBSCAN never uses, which are half of its cost.

The front-end starts while the ranks need every core, and its imports are most of all the CPU time that we use.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_STATS = "scipy.stats"
_ONLY_NAMED = ("chi2", "gmean", "rankdata", "spearmanr")  # imported by name, and not used while importing


class _Later:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *args: Any, **options: Any) -> Any:
        return getattr(import_module(_STATS), self._name)(*args, **options)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(getattr(import_module(_STATS), self._name), attribute)


class _Stats(ModuleType):
    """Stands in for scipy.stats, and gives way to it as soon as anything else is asked for."""

    def __getattr__(self, name: str) -> Any:
        if name in _ONLY_NAMED:
            return _Later(name)
        if name.startswith("__"):
            raise AttributeError(name)
        self.withdraw()
        return getattr(import_module(_STATS), name)

    def withdraw(self) -> None:
        if sys.modules.get(_STATS) is self:
            del sys.modules[_STATS]


@contextmanager
def lean() -> Iterator[None]:
    """Afterwards pandas and scipy.stats can be imported as ever, by a user's analysis for one."""
    stats = sys.modules[_STATS] = _Stats(_STATS)
    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["pandas"]
        stats.withdraw()
