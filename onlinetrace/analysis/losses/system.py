"""The kernel works for the ranks, on anything but I/O: it gives them new pages of memory, or answers system calls."""

import re
from collections import Counter
from functools import cached_property

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry
from onlinetrace.model.detail import SampledStack
from onlinetrace.model.findings import LEAST_PART, Evidence
from onlinetrace.model.work import FunctionName

_C_LIBRARY = re.compile(r"libc[-.]|libpthread|.*vdso")
_ABOUT_MEMORY = re.compile(r"mem|alloc|free|map|brk|madvise|mprotect|str")


class System(Cause):
    def mended(self) -> list[Entry]:
        """Every page is touched for the first time somewhere."""
        return [entry for entry in self.entries if entry.burst not in self.books.once_only]

    def gain(self, share: float) -> float:
        """A little of it everywhere is nothing that a user could mend."""
        function, part = self._cause
        return share * part if function and part > LEAST_PART else 0

    def add_evidence(self, evidence: Evidence) -> None:
        """A page fault interrupts any code, and a system call is made in the C library."""
        evidence.function, part = self._cause
        evidence.function_part, evidence.mended_part = 1, evidence.mended_part * part
        sampled, callees = self.books.sampled, Counter[str | None]()
        for stack, innermost in sampled.at_work:
            if (
                self._counts(stack)
                and evidence.function
                and sampled.function_to_change(stack).name == evidence.function.name
            ):
                is_call = _C_LIBRARY.match(innermost.module or innermost.name) and not _ABOUT_MEMORY.search(
                    innermost.name
                )
                callees[innermost.name if is_call else None] += stack.samples
        evidence.callee = next((name for name, _ in callees.most_common(1)), None)
        evidence.case = "calls" if evidence.callee else "pages"

    def _counts(self, stack: SampledStack) -> bool:
        is_repeated = self.books.sampled.burst_of(stack) not in self.books.once_only
        return (stack.thread, stack.state) == ("main", "system") and is_repeated

    @cached_property
    def _cause(self) -> tuple[FunctionName | None, float]:
        return self.books.sampled.largest(self._counts)
