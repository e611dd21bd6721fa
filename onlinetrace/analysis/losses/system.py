"""The kernel works for the ranks, on anything but I/O: it gives them new pages of memory, or answers system calls."""

import re
from collections import Counter
from functools import cached_property

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry
from onlinetrace.model.detail import SampledFunction, SampledStack
from onlinetrace.model.findings import LEAST_PART, Evidence
from onlinetrace.model.work import FunctionName

_C_LIBRARY = re.compile(r"libc[-.]|libpthread|.*vdso")
_MEMORY = re.compile(r"mem|alloc|free|map|brk|madvise|mprotect|str")
_GIVING_BACK = re.compile(r"munmap|brk|madvise")


class System(Cause):
    def claim(self) -> None:
        """The C library's side of those system calls goes with them."""
        for stack, innermost in self.books.sampled.at_work if self._callee else ():
            if (stack.thread, stack.state, innermost.name) == (
                "main",
                "work",
                self._callee,
            ) and self.books.totals.is_whole_run:
                self.ledger.take(
                    Entry("compute", stack.time, burst=self.books.sampled.burst_of(stack), cause=self.name)
                )

    def mended(self) -> list[Entry]:
        """Every page is touched for the first time somewhere."""
        return [entry for entry in self.entries if entry.burst not in self.books.once_only]

    def gain(self, share: float) -> float:
        """A little of it everywhere is nothing that a user could mend."""
        function, part = self._cause
        return share * self._named_part if function and part > LEAST_PART else 0

    def add_evidence(self, evidence: Evidence) -> None:
        evidence.function, evidence.function_part = self._cause[0], 1
        evidence.callee, evidence.case = self._callee, "calls" if self._callee else "pages"
        evidence.mended_part *= self._named_part

    def _counts(self, stack: SampledStack) -> bool:
        is_repeated = self.books.sampled.burst_of(stack) not in self.books.once_only
        return (stack.thread, stack.state) == ("main", "system") and is_repeated

    @cached_property
    def _cause(self) -> tuple[FunctionName | None, float]:
        return self.books.sampled.largest(self._counts)

    @cached_property
    def _stacks(self) -> list[tuple[SampledStack, SampledFunction, bool]]:
        """With the innermost function, and whether the largest is the one to change."""
        sampled, largest = self.books.sampled, self._cause[0]
        return [
            (stack, innermost, sampled.function_to_change(stack).name == largest.name)
            for stack, innermost in sampled.at_work
            if largest and self._counts(stack)
        ]

    @cached_property
    def _callee(self) -> str | None:
        """The system call, unless it is about memory. A page fault interrupts any code."""
        callees = Counter[str | None]()
        for stack, innermost, is_named in self._stacks:
            is_call = _C_LIBRARY.match(innermost.module or innermost.name) and not _MEMORY.search(
                innermost.name
            )
            callees[innermost.name if is_call else None] += stack.samples * is_named
        return next((name for name, _ in callees.most_common(1)), None)

    @cached_property
    def _named_part(self) -> float:
        """Memory that is kept need not be given back either, wherever that is done."""
        named = sum(
            stack.time
            for stack, innermost, is_named in self._stacks
            if is_named or (not self._callee and _GIVING_BACK.search(innermost.name))
        )
        return named / sum(stack.time for stack, *_ in self._stacks)
