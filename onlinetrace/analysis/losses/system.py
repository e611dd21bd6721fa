"""The kernel works for the ranks, on anything but I/O: mostly, it gives them new pages of memory."""

from onlinetrace.analysis.cause import Cause
from onlinetrace.model.findings import LEAST_PART, Evidence


class System(Cause):
    def add_evidence(self, evidence: Evidence) -> None:
        function, part = self.books.sampled.largest(lambda stack: stack.state == "system")
        if part > LEAST_PART:
            evidence.function, evidence.function_part = function, part
