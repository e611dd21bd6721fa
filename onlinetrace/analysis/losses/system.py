"""The kernel works for the ranks, on anything but I/O: mostly, it gives them new pages of memory."""

from functools import cached_property

from onlinetrace.analysis.cause import Cause
from onlinetrace.model.findings import LEAST_PART, Evidence
from onlinetrace.model.work import FunctionName


class System(Cause):
    def gain(self, share: float) -> float:
        """A little of it everywhere, as when a program starts, is nothing that a user could mend."""
        function, part = self._cause
        return share if function and part > LEAST_PART else 0

    def add_evidence(self, evidence: Evidence) -> None:
        evidence.function, evidence.function_part = self._cause

    @cached_property
    def _cause(self) -> tuple[FunctionName | None, float]:
        return self.books.sampled.largest(lambda stack: (stack.thread, stack.state) == ("main", "system"))
