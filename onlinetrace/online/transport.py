"""Runs typed steps on all hosts."""

from collections import defaultdict
from typing import Any, Protocol

from onlinetrace import notify
from onlinetrace.model.machine import TreeShape
from onlinetrace.model.notices import Notice
from onlinetrace.online.deltas import Counted
from onlinetrace.online.step import P, R, Result, Step
from onlinetrace.tree.root import Gathered

_MOST_LOGGED = 64  # errors; the log is small, and the first ones say most


class Tree(Protocol):
    """Carries requests and merged replies: `tree.root.Root` over ZeroMQ, or `local.LocalTree`."""

    def ask(self, step: str, params: Any, timeout: float) -> Gathered: ...

    def wait(self, timeout: float) -> bool:
        """True, at once, if a host has news."""

    def stats(self) -> TreeShape: ...

    def notices(self) -> list[Notice]: ...


class Transport:
    def __init__(self, tree: Tree, timeout: float) -> None:
        self._tree = tree
        self.wait, self.stats = tree.wait, tree.stats
        self.hosts = 0  # the most that ever answered
        self.host_cpu = 0.0  # seconds, summed over the steps, of the busiest host in each
        self.by_step = defaultdict[str, float](float)
        self._timeout = timeout
        self._counted: dict[str, Counted] = defaultdict(Counted)
        self._number = 0
        self._errors: list[str] = []
        self._logged = 0

    def ask(self, step: Step[P, R], params: P) -> Result[R]:
        """The caller of a step with deltas must use both `value` and `late`: they will not come again."""
        self._number += 1
        request = [params, self._number, self._counted[step.name].receipts()] if step.delta else params
        gathered = self._tree.ask(step.name, request, self._timeout * step.timeouts)
        self.hosts = max(self.hosts, gathered.hosts)
        self.host_cpu += gathered.cpu
        self.by_step[step.name] += gathered.cpu
        self._errors += [error for error in gathered.errors if error not in self._errors]
        del self._errors[_MOST_LOGGED:]
        value, late = gathered.value, None
        if step.delta:
            value, late = gathered.value or (None, None)
            self._counted[step.name].add(self._number, gathered.ranks)
        return Result(value, late, gathered.ranks, gathered.complete)

    def log_errors(self) -> None:
        """Apart from `ask`, because the first steps are asked before there is a run folder."""
        for error in self._errors[self._logged :]:
            notify.log.error("%s", error)
        self._logged = len(self._errors)

    def notices(self) -> list[Notice]:
        first_lines = [error.partition("\n")[0] for error in self._errors[:1]]
        return self._tree.notices() + [Notice("host_error", quoted={"error": line}) for line in first_lines]
