"""A feature's part in the front-end."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, cast

from onlinetrace.model import rank_sets
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.online.run_state import RunState
from onlinetrace.online.step import P, R, Step


class Feature(ABC):
    """A package's `root` module names its subclass as `FEATURE`."""

    live_only: ClassVar[bool] = False  # it needs running ranks, and is left out for a file

    def __init__(self, run: RunState) -> None:
        self.run = run
        self.name = type(self).__module__.split(".")[-2]

    @abstractmethod
    def report(self, into: Documents) -> None:
        """Adds its own fields and warnings."""

    def on_window(self) -> None:  # noqa: B027
        """Asks the hosts for what happened until `run.now`."""

    def before_report(self) -> None:  # noqa: B027
        """Asks the hosts for what only a report needs. Not every window has one."""

    def between_windows(self) -> None:  # noqa: B027
        """Called every few seconds."""

    def on_trouble(self) -> None:  # noqa: B027
        """The job is ending badly, and we may be killed within a tenth of a second."""

    def warn_of_lacking(self, into: Documents, ranks: int) -> None:
        """Says which ranks' latest work its fields lack. Those that are missing altogether have another warning."""
        if lacking := ranks & self.run.ranks.answering:
            into.report.warn(Notice("incomplete_totals", self.name, ranks=rank_sets.listed(lacking)))


class RunningSums(Feature, Generic[P, R]):
    """One whose hosts give their sums of the whole run so far, so that a lost reply loses nothing for good.

    `P` is the type of its request, and `R` that of the sums.
    """

    live_only = True
    step: Step[P, R]

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._sums: R | None = None
        self._included = self._lacking = 0  # ranks

    @abstractmethod
    def add_fields(self, into: Documents, sums: R) -> None:
        """Called only once some host has given sums."""

    def request(self) -> P:
        """What the hosts are sent. A step that takes nothing need not say so."""
        return cast(P, None)

    def before_report(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Documents) -> None:
        if self._sums is not None:
            self.add_fields(into, self._sums)
        self.warn_of_lacking(into, self._lacking)

    def _gather(self) -> int:
        result = self.run.tree.ask(self.step, self.request())
        self._lacking = self.run.ranks.everyone & ~result.answered
        if result.value is None:
            return self._lacking
        if self._included & self._lacking & self.run.ranks.answering:  # the earlier sums have more ranks
            self._lacking = self.run.ranks.everyone
        else:
            self._sums, self._included = result.value, result.answered
        return self._lacking
