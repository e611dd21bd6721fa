"""What was measured of a run. Each feature of online/ fills its own fields. docs/formats.md gives their meanings."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from onlinetrace.model import machine, work
from onlinetrace.model.endings import Ending, Hang
from onlinetrace.model.notices import Notice
from onlinetrace.model.regions import Region, SlowIteration
from onlinetrace.model.texts import Quoted, Ranks, Sentence
from onlinetrace.ranges import MOST_RANKS

State = Literal["running", "finished", "interrupted"]
Role = Literal["main", "start-up", "shut-down"]
Seconds = Annotated[float, Meta(ge=0, le=1e12)]


class JobFacts(Struct):
    command: Annotated[list[Quoted], Meta(min_length=1)]
    mpi: str | None = None
    launcher: str | None = None
    started: str | None = None
    scheduler_id: Quoted | None = None
    user: Quoted | None = None
    account: Quoted | None = None
    folder: Quoted | None = None
    tags: dict[Quoted, Quoted] = {}
    build_id: str | None = None
    exit_status: int | None = None
    peak_memory: int | None = None


class Writer(Struct):
    space: str  # see `layout.process_space`
    pid: int


class ImportedFrom(Struct):
    format: str
    files: list[Quoted]


class Shared(Struct):
    redacted: bool


class Absence(Struct):
    ranks: Ranks
    since: float
    count: int | None = None


class OwnCost(Struct):
    limit: float | None = None
    skipped: list[str] = []  # what the limit made us leave out
    allowed: float | None = None  # seconds, by the limit
    taken: float | None = None  # all that the limit covers
    taken_by_processes: float | None = None  # the part of it for which they held up running ranks
    slowdown: float | None = None
    recorder_time: float | None = None
    helper_cpu_time: float | None = None
    memory_per_host: int | None = None


class MostOffCpu(Struct):
    rank: int
    share: float
    slept: float


class Load(Struct):
    """The ranks' useful time in a stretch of the run. `preempted`, `blocked` and `io` are the mean rank's."""

    mean: Seconds
    max: Seconds
    slowest: int
    elapsed: Annotated[float, Meta(gt=0)]
    off_cpu: float | None = None
    preempted: float | None = None
    blocked: float | None = None
    io: float = 0.0
    most_off_cpu: MostOffCpu | None = None
    preempted_in_calls: float | None = None  # of the rank that had most


class Drift(Struct):
    first: Annotated[float, Meta(gt=0)]
    last: Annotated[float, Meta(gt=0)]


class Stage(Struct):
    start: float
    end: float
    behaviour: int
    role: Role = "main"
    differences: list[Notice] = []  # from the stage before
    change: list[Sentence] = []  # one for each of them
    speed_only: bool = False
    iteration_time: float | None = None
    drift: Drift | None = None
    load: Load | None = None


class Stability(Struct):
    tolerance: float
    coverage: float
    in_a_row: int
    relaxed: int


class Measured(Struct, kw_only=True):
    format: int = 1
    state: State
    ranks: Annotated[int, Meta(ge=1, le=MOST_RANKS)]
    elapsed: float
    updated: str
    job: JobFacts
    stale_after: float = 0.0
    age: float | UnsetType = UNSET  # a reader adds it, while the job runs
    writer: Writer | None = None
    source: ImportedFrom | None = None
    shared: Shared | UnsetType = UNSET
    left_out: list[str] | UnsetType = UNSET
    hosts: int = 1
    missing_ranks: int = 0
    missing: list[Absence] = []
    overhead: OwnCost = field(default_factory=OwnCost)
    ending: Ending | None = None
    hang: Hang | None = None

    calls: dict[str, work.CallTotals] = {}
    message_sizes: list[work.MessageSize] = []
    compute_time: float | None = None
    load: Load | None = None
    metrics: list[str] = []
    clusters: list[work.Cluster] = []
    functions: list[work.Function] = []
    lines: list[work.Line] = []
    sampling: work.Sampling | None = None
    recurring: list[work.Recurring] = []
    marks: list[work.Mark] = []
    steps: work.TrainingSteps | None = None
    io: work.Io | None = None
    openmp: work.OpenMp | None = None
    other_threads: work.OtherThreads | None = None
    devices: work.Devices | None = None
    kernels: list[work.Kernel] = []
    collectives: list[work.Collective] = []
    analyses: dict[str, Any] = {}  # the results of the user's own

    stages: list[Stage] = []
    stability: Stability | None = None
    slow_iterations: list[SlowIteration] = []
    budget: int | None = None
    trace_bytes: int = 0
    regions: list[Region] = []

    cores: machine.Cores | None = None
    memory: machine.Memory | None = None
    placement: machine.Placement | None = None
    context: machine.Context | None = None
    tree: machine.TreeShape | None = None

    @property
    def counted_ranks(self) -> int:
        """Those that the totals are of."""
        return max(self.ranks - self.missing_ranks, 1)

    @property
    def is_one_burst(self) -> bool:
        """One rank that has made no call, as in a serial program. So it has no structure, and waits for no other."""
        return self.ranks == 1 and not (self.source or self.job.mpi or self.calls or self.devices)

    @property
    def crowd(self) -> machine.Crowd | None:
        return self.cores.crowd if self.cores else None

    @property
    def device_totals(self) -> work.DeviceTotals | None:
        """None unless some device's work was followed."""
        return self.devices.totals if self.devices else None

    @property
    def bad_ending(self) -> Literal["hang", "ending"] | None:
        """What went wrong first, if anything did.

        A rank that dies leaves the others waiting from then on. One that is killed in a hang dies at its end.
        """
        hang, ending = self.hang, self.ending
        if hang and (
            not ending or ending.cause == "hang" or ending.ranks[0].time > hang.since + hang.duration / 2
        ):
            return "hang"
        return "ending" if ending or self.state == "interrupted" else None
