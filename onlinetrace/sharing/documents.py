"""The JSON files that describe a run, and the note in its report of what they lack."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from onlinetrace.model.notices import Notice, ReportWarning
from onlinetrace.model.report import Documents
from onlinetrace.ranges import format_ranks
from onlinetrace.report.wording.templates import in_words
from onlinetrace.sharing.thinning import FEW
from onlinetrace.store import format1, layout

_CODE = "left_out"


@dataclass
class LostTrace:
    shortened: list[Notice] = field(default_factory=list)  # one for each region that keeps only a part
    dropped: list[int] = field(default_factory=list)  # the regions' ids
    coverage: float = 0.0  # of those dropped

    @property
    def parts(self) -> list[str]:
        return ["parts_of_regions"] * bool(self.shortened) + ["regions"] * bool(self.dropped)


def files_of(documents: Documents) -> dict[str, bytes]:
    """The report comes first, since a search knows our archives by that. A folder gets it last."""
    named = {layout.REPORT: documents.report, layout.DETAIL: documents.detail, layout.SITES: documents.sites}
    return {name: format1.encoded(value) for name, value in named.items()}


def noted(
    documents: Documents, thinned: Sequence[str], budget: int, lost: LostTrace | None = None
) -> Documents:
    """A copy whose report says which steps of thinning were taken, and what the trace lost. An earlier note stays."""
    lost, report = lost or LostTrace(), documents.report
    if not (parts := [*lost.parts, *thinned]):
        return documents
    figures, names = {"budget": float(budget), "listed": FEW}, {"parts": ",".join(parts)}
    if lost.dropped:
        figures["coverage"], names["regions"] = lost.coverage, format_ranks(lost.dropped)
    notices = [Notice(_CODE, "budget", figures, names), *lost.shortened]
    totals = Notice(_CODE, "totals")
    earlier = report.warning(_CODE) or ReportWarning(_CODE, in_words(totals, report), [totals])
    # Only this warning is put in words: the others may be made from lists that are now cut short.
    message = " ".join([*(in_words(notice, report) for notice in notices), earlier.message])
    notices += earlier.notices or [Notice(_CODE, "earlier", quoted={"words": earlier.message})]
    warnings = {warning.code: warning for warning in report.warnings}
    warnings[_CODE] = ReportWarning(_CODE, message, notices)
    left_out = list(dict.fromkeys([*(report.left_out or ()), *parts]))
    report = replace(report, left_out=left_out, warnings=list(warnings.values()))
    return Documents(report, documents.detail, documents.sites)
