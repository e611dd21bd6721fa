"""A run as its readers see it: what was measured, what follows from that, and the warnings."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec import field

from onlinetrace.model.detail import Detail
from onlinetrace.model.findings import Findings
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice, ReportWarning, with_notices
from onlinetrace.model.site_names import SiteNames


class Report(Measured, kw_only=True):
    findings: Findings = field(default_factory=Findings)
    warnings: list[ReportWarning] = []

    @property
    def program(self) -> str:
        """The largest group's, which is the script under Python, and the program under a wrapper."""
        largest = max(self.findings.groups, key=lambda group: group.size, default=None)
        return PurePosixPath((largest and largest.program) or self.job.command[0]).name

    def warn(self, *notices: Notice) -> None:
        self.warnings = with_notices(self.warnings, *notices)

    def warning(self, code: str) -> ReportWarning | None:
        return next((warning for warning in self.warnings if warning.code == code), None)


@dataclass
class Documents:
    """All that describes a run, without its trace."""

    report: Report
    detail: Detail
    sites: SiteNames
