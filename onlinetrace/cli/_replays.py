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
        if "replays" not in ((report.get("overhead") or {}).get("skipped") or ()):
            return folder
        from onlinetrace.answers.update import Answers  # other reports are read without NumPy

        self._answers = self._answers or Answers()
        found = self._answers.update(folder, final=False)
        report |= found.fields | {"predicted": report.get("predicted")}
        report["overhead"]["skipped"].remove("replays")
        known = {warning["code"]: warning["message"] for warning in report["warnings"]} | found.warnings
        report["warnings"] = [{"code": code, "message": message} for code, message in known.items()]
        return folder
