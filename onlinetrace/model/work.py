"""What was measured of the application's code, threads, files and devices.

docs/formats.md gives each field's meaning.
"""

from msgspec import Struct

from onlinetrace.model.texts import ChosenName, Code, CodeFile, DataFile, Ranks, SiteId

LEAST_FOR_A_CLAIM = 20  # samples, before a function heads a report or a part of its time is stated
MOST_BY_OWN_TIME = 50  # functions that a report lists for that, before those that it lists for their callees
WAITING_IN = "waiting in"  # begins the name of a runtime's own time, such as `[waiting in OpenMP]`
LEAST_SAMPLES_TO_NAME = 3  # of the function of a cluster, or of recurring work


class CallTotals(Struct):
    count: int
    time: float
    bytes_sent: int


class MessageSize(Struct):
    bytes: int
    count: int


class FunctionName(Struct, kw_only=True):
    name: Code
    module: CodeFile | None = None
    file: CodeFile | None = None
    line: int | None = None

    @property
    def says_where(self) -> bool:
        """False for the kernel's clock, generated code, and what is known only by its module."""
        return not self.name.startswith("[")

    @property
    def is_waiting(self) -> bool:
        return self.name.startswith(f"[{WAITING_IN} ")


class Caller(Struct):
    name: Code
    share: float


class Function(FunctionName, kw_only=True):
    share: float
    error: float
    samples: int
    native: Code | None = None
    total: float | None = None
    total_error: float | None = None
    own: bool | None = None
    callers: list[Caller] = []
    system: float | None = None
    vector: float | None = None
    in_mpi: float | None = None

    @property
    def to_change(self) -> str:
        """Its name; or for a library's function, that of its main caller."""
        return self.callers[0].name if self.callers and not self.own else self.name


class Line(Struct):
    file: CodeFile
    line: int
    function: Code
    share: float
    error: float


class Sampling(Struct):
    samples: int
    time: float
    outside_mpi: float
    whole: float
    cost: float


class Cluster(Struct):
    id: int
    share: float
    count: int
    mean_duration: float
    previous: SiteId
    site: SiteId
    code: list[Code] = []
    off_cpu: float | None = None
    ipc: float | None = None
    mips: float | None = None
    misses_per_kinstr: float | None = None
    memory_bandwidth: float | None = None
    counters: dict[str, float | None] = {}
    functions: list[Function] = []

    @property
    def main_function(self) -> str | None:
        """Its largest, unless the samples are too few or name none."""
        largest = next((function for function in self.functions if not function.is_waiting), None)
        return (
            largest.name
            if largest and largest.samples >= LEAST_SAMPLES_TO_NAME and largest.says_where
            else None
        )

    @property
    def name(self) -> list[str]:
        """Its function if it has one, and then its code."""
        return [self.main_function, *self.code[:1]] if self.main_function else self.code


class Recurring(Struct):
    every: int
    count: int
    share: float
    code: Code | None
    function: Code | None = None


class Mark(Struct):
    name: ChosenName
    count: int
    time: float
    efficiency: float | None


class SlowestInPhase(Struct):
    rank: int
    working: float


class StepPhase(Struct):
    name: str
    count: float
    time: float
    working: float
    slowest: SlowestInPhase
    others: float | None


class TrainingSteps(Struct):
    count: int
    phases: list[StepPhase]


class Accesses(Struct, kw_only=True):
    time: float
    bytes_read: int
    bytes_written: int
    reads: int | None = None
    writes: int | None = None
    opens: int | None = None


class FileAccesses(Accesses, kw_only=True):
    path: DataFile


class FileSeries(FileAccesses, kw_only=True):
    several: bool
    times: int


class Io(Accesses, kw_only=True):
    files: list[FileAccesses] = []


class ParallelRegion(Struct):
    code: Code
    count: int
    time: float
    useful: float
    imbalance: float
    runtime: float
    unused: float
    serial: float
    function: Code | None = None
    file: CodeFile | None = None
    line: int | None = None
    module: CodeFile | None = None
    offset: int | None = None


class OpenMp(Struct):
    threads: int
    thread_time: float
    useful: float
    serial: float
    imbalance: float
    runtime: float
    regions: list[ParallelRegion] = []


class ThreadName(Struct):
    name: ChosenName
    count: int


class OtherThreads(Struct):
    ranks: Ranks
    count: int
    cpu_time: float
    names: list[ThreadName] = []


class Kernel(Struct):
    name: ChosenName
    kind: str
    count: int
    time: float
    estimated: bool = False


class Collective(Struct):
    name: Code
    library: str
    count: int
    time: float
    bytes: int | None = None
    waiting: float | None = None
    estimated: bool = False


class Device(Struct):
    rank: int
    device: int
    kernels: float
    copies: float
    collectives: float


class LateRank(Struct):
    rank: int
    count: int
    waiting: float


class LateCollective(Struct):
    name: Code
    rank: int
    waiting: float


class DeviceTotals(Struct):
    """Over all devices, whether they are listed or not."""

    count: int
    kernels: float
    copies: float
    collectives: float
    most_active: float  # the largest sum of those three on any one
    busiest: Device  # the one with most time in kernels


class Devices(Struct):
    devices: list[Device]
    work: float | None
    in_calls: float | None
    estimated: bool = False
    late_ranks: list[LateRank] = []
    collectives: list[LateCollective] = []
    totals: DeviceTotals | None = None
