"""What the user should know of a run, as data. report/wording/ has the words."""

from collections.abc import Collection

from msgspec import Struct

from onlinetrace.model.texts import Quoted, Ranks, Sentence
from onlinetrace.ranges import format_ranks

_MOST_SPANS = 64  # of consecutive ranks


class RankList(Struct):
    """A scattered set would make a report grow with the job, so only its lowest `ranks` are listed."""

    ranks: Ranks
    count: int

    @classmethod
    def of(cls, ranks: Collection[int]) -> "RankList":
        return cls(format_ranks(ranks, _MOST_SPANS), len(ranks))


class Notice(Struct, omit_defaults=True):
    code: str  # of its warning
    case: str = ""  # which of them it is, if the code has several
    figures: dict[str, float] = {}
    names: dict[str, str] = {}  # of settings, calls, counters and the like, which are never private
    quoted: dict[str, Quoted] = {}
    ranks: RankList | None = None


class ReportWarning(Struct):
    """All the notices that have one code."""

    code: str
    message: Sentence = ""
    notices: list[Notice] = []


def with_notices(warnings: list[ReportWarning], *notices: Notice) -> list[ReportWarning]:
    """The warnings, each with the notices of its code added, and new ones for the other codes."""
    by_code = {warning.code: warning for warning in warnings}
    for notice in notices:
        known = by_code.get(notice.code, ReportWarning(notice.code))
        by_code[notice.code] = ReportWarning(known.code, known.message, [*known.notices, notice])
    return list(by_code.values())
