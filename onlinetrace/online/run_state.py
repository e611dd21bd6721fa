"""What all features share in the front-end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from onlinetrace.job import Job
from onlinetrace.online.overhead import Overhead
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.schedule import WindowSchedule
from onlinetrace.online.sites import Sites
from onlinetrace.online.transport import Transport

if TYPE_CHECKING:
    from onlinetrace.online.feature import Feature

F = TypeVar("F", bound="Feature")

# How often a host that still owes something is asked at the job's end, when there is no next window.
LAST_TRIES = 4


@dataclass
class RunState:
    """Times are nanoseconds on the front-end's clock."""

    job: Job
    path: Path  # the run folder
    tree: Transport
    ranks: RankTable
    sites: Sites
    overhead: Overhead
    clock: Callable[[], int]
    publish: Callable[[], None]  # writes the report now
    now: int = 0  # the end of the window that is being closed
    last: bool = False  # no window will follow
    suspects: list[int] = field(default_factory=list)  # in a hang: sets of ranks, the likeliest first
    must_end_job: bool = False  # once the last report is saved
    news: list[str] = field(default_factory=list)  # lines for the user, said once the report has them
    features: list["Feature"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.schedule = WindowSchedule(self.job.config, self.overhead, self.ranks, self.clock)

    def feature(self, kind: type[F]) -> F:
        """One that runs earlier."""
        return next(feature for feature in self.features if isinstance(feature, kind))

    def until_settled(self, attempt: Callable[[], int], tries: int = LAST_TRIES) -> None:
        """`attempt` returns the ranks that still owe something. Only the last window asks them again."""
        for _ in range(tries if self.last else 1):
            if not attempt() & self.ranks.answering:
                break
