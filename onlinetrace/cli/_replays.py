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
        report = folder.report
        from onlinetrace.answers.update import Answers  # other reports are read without NumPy
        from onlinetrace.report.wording.render import put_in_words

        self._answers, predicted = self._answers or Answers(), report.findings.predicted
        report.findings, notices = self._answers.update(folder, final=False)
        report.findings.predicted = predicted
        report.overhead.skipped.remove("replays")
        report.warn(*(notice for notice in notices if not report.warning(notice.code)))
        put_in_words(report)
        return folder
