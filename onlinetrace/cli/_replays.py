"""Does for a reader the replays that a running job has put off."""

from typing import TYPE_CHECKING

from onlinetrace.store.folder import RunFolder

if TYPE_CHECKING:
    from onlinetrace.answers.update import Answers


class Replays:
    """Keeps them from one report of a job to the next."""

    def __init__(self) -> None:
        self._answers: Answers | None = None

    def add_to(self, folder: RunFolder) -> RunFolder:
        report = folder.report
        if "replays" not in report.overhead.skipped:
            return folder
        from onlinetrace.answers.update import Answers  # other reports are read without NumPy
        from onlinetrace.report.wording.render import put_in_words

        self._answers, predicted = self._answers or Answers(), report.findings.predicted
        report.findings, notices = self._answers.update(folder, final=False)
        report.findings.predicted = predicted
        report.overhead.skipped.remove("replays")
        # What the job said of its own few replays is out of date.
        codes = {notice.code for notice in notices}
        report.warnings = [warning for warning in report.warnings if warning.code not in codes]
        report.warn(*notices)
        put_in_words(report)
        return folder
