"""What the words for every loss are made from."""

from collections.abc import Callable
from typing import NamedTuple

from onlinetrace.model.findings import LEAST_PART, NEARLY_ALL, Evidence, Loss, Straggler
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import RankList
from onlinetrace.model.work import FunctionName
from onlinetrace.report.wording.code import at, function_at
from onlinetrace.report.wording.ranks import who
from onlinetrace.report.words import short_names
from onlinetrace.units import format_time


class Subject(NamedTuple):
    """A loss that is being put in words."""

    loss: Loss
    evidence: Evidence
    measured: Measured

    @property
    def function(self) -> FunctionName | None:
        function = self.evidence.function
        return function if function and function.says_where else None

    @property
    def place(self) -> str:
        """Such as ` at a.c:3-9`. One of several places is named only with its part of what the action mends."""
        loss, count = self.loss, self.evidence.place_count
        mended = loss.share * self.evidence.mended_part
        part = (
            loss.places[0].share / mended if loss.places and mended and not self.measured.is_one_burst else 0
        )
        if part < LEAST_PART:
            return f", spread over {count:,} places" if count > 1 else ""
        return f"{_of_it(part)} {at(loss.places[0].code)}"

    @property
    def where(self) -> str:
        """The function if it is known, and otherwise the place."""
        if not self.function:
            return self.place
        calls = f", which calls {short_names(self.evidence.callee)}" if self.evidence.callee else ""
        return f"{_of_it(self.evidence.function_part)} in {function_at(self.function)}{calls}"

    def named(self, preposition: str, otherwise: str = "") -> str:
        """For an action: such as ` in force`, unless the function has only a part of the loss."""
        is_all = self.function and self.evidence.function_part > NEARLY_ALL
        return f" {preposition} {short_names(self.function.name)}" if self.function and is_all else otherwise

    def the_ranks(self, singular: str, plural: str, some: RankList | None = None) -> str:
        """Such as `rank 1 is`, `ranks are`, or `it is` of a job with one process."""
        if self.measured.ranks == 1:
            return f"it {singular}"
        return f"{who(some) if some else 'ranks'} {singular if some and some.count == 1 else plural}"

    def lag(self, late: Straggler) -> str:
        lag, others = format_time(float(f"{late.lag:.2g}")), "others" if self.measured.ranks > 2 else "other"
        return f"rank {late.rank} takes {lag} a step longer than the {others} in the {late.phase} phase"


class Advice(NamedTuple):
    cause: str  # a clause, with the place
    action: str  # an imperative sentence
    detail: str = ""  # further sentences, for an analyst


class LossWords(NamedTuple):
    name: str
    advise: Callable[[Subject], Advice]
    whose: str = "ranks'"  # time its share is of


def capitalised(clause: str) -> str:
    return clause[:1].upper() + clause[1:]


def _of_it(part: float) -> str:
    return "" if part > NEARLY_ALL else f", {part:.0%} of it"
