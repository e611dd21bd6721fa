"""Every feature, in the order that they run. Each is a package with a `leaf` and a `root` module.

A module is imported when it is first needed, so an agent never pays for the front-end's libraries.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from onlinetrace.online.deltas import Unacknowledged
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

# Each of these builds on those before it. Any other folder with a `root.py` runs between the two, in order of name.
_FIRST, _LAST = ("windows", "stages", "groups", "load", "regions"), ("progress",)
_OTHERS = sorted({root.parent.name for root in Path(__file__).parent.glob("*/root.py")} - {*_FIRST, *_LAST})
FEATURES = tuple(f"{__package__}.{name}" for name in (*_FIRST, *_OTHERS, *_LAST))


class Steps:
    """The hosts' and relays' side of `Transport`."""

    def __init__(self, features: Sequence[str] = FEATURES) -> None:
        self._modules = {package.rpartition(".")[2]: f"{package}.leaf" for package in features}
        self._modules["status"] = "onlinetrace.online.status"
        self._steps: dict[str, Step[Any, Any]] = {}

    def answer(self, host: Host, name: str, request: Any) -> Any:
        step = self._find(name)
        return host.part(Unacknowledged).answer(step, *request) if step.delta else step.leaf(host, request)

    def merge(self, name: str, values: list[Any]) -> Any:
        step = self._find(name)
        if not step.delta:
            return step.merge(values)
        given = ([value for value in column if value is not None] for column in zip(*values, strict=True))
        return [step.merge(column) if column else None for column in given]

    def _find(self, name: str) -> Step[Any, Any]:
        if name not in self._steps:
            module = import_module(self._modules[name.partition(".")[0]])
            self._steps |= {step.name: step for step in vars(module).values() if isinstance(step, Step)}
        return self._steps[name]
