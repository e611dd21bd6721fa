"""Answers `onlinetrace stacks`."""

from onlinetrace.model.report import Documents
from onlinetrace.online.feature import Feature
from onlinetrace.online.stacks.merged import merged_stacks
from onlinetrace.store import format1, layout


class StacksFeature(Feature):
    live_only = True

    def between_windows(self) -> None:
        run = self.run
        if not (request := run.path / layout.STACKS_REQUEST).exists():
            return
        try:
            with run.overhead.meter("hang", excused=True):
                stacks = merged_stacks(run, run.suspects)
            room = self._room()
            while len(content := format1.encoded(stacks)) > room and stacks:
                stacks.pop()
            layout.replace_file(run.path / layout.STACKS, content)
        finally:
            request.unlink(missing_ok=True)

    def report(self, into: Documents) -> None:
        pass

    def _room(self) -> float:
        """The answer lies in the run folder for a moment, and must keep to its budget."""
        if not (budget := self.run.job.config.folder_budget):
            return float("inf")
        return budget - layout.FOLDER_BYTES - sum(path.stat().st_size for path in self.run.path.rglob("*"))


FEATURE = StacksFeature
