"""What was measured of the hosts. docs/formats.md gives each field's meaning."""

from msgspec import Struct

from onlinetrace.model.texts import Code, CodeFile, Host, Ranks


class Crowd(Struct):
    """Busy threads of the job that had too few CPUs between them, on the host where that lasted longest."""

    share: float  # of the run, for which one of them was waiting
    until: float  # the share of the run that had passed when it ended
    host: Host
    ranks: Ranks
    threads: int  # of those ranks
    children: int  # threads of their child processes
    cpus: float
    host_ranks: int
    host_threads: int  # all the job's busy ones there, with the children's
    host_cpus: float


class Cores(Struct):
    given: float
    used: float | None
    threads: int
    reserved: bool
    children_cpu_time: float | None = None
    cpus_per_core: int = 1
    crowd: Crowd | None = None


class Memory(Struct):
    peak: int
    rank: int
    host: Host
    host_peak: int
    limit: int
    # The rest is of the rank whose steady growth will first reach a limit.
    growth: float | None = None
    growing_rank: int | None = None
    full_in: float | None = None
    function: Code | None = None
    file: CodeFile | None = None
    line: int | None = None


class MemorySeries(Struct):
    """That of a rank, or of the whole host."""

    host: Host
    rank: int | None
    limit: int
    times: list[float]
    sizes: list[int]


class TreeShape(Struct):
    hosts: int = 1
    children: int = 1
    relays: int = 0
    depth: int = 1
    clock_error: float = 0.0
    relay_cpu_time: float = 0.0
    bytes_received: int = 0
    dropped: int = 0
    refused: int = 0


class PlacedHost(Struct):
    name: Host
    ranks: Ranks
    binding: int | None


class SlowHost(Struct):
    host: Host
    ranks: Ranks
    load: float
    ratio: float


class SharedCores(Struct):
    host: Host
    ranks: Ranks
    cores: str


class Placement(Struct):
    hosts: list[PlacedHost] = []
    bindings: list[list[str | None]] = []
    slow_hosts: list[SlowHost] = []
    shared_cores: list[SharedCores] = []


class MetricSummary(Struct):
    mean: float
    variance: float
    p75: float
    p95: float
    p99: float
    max: float
    hosts: int


class Disturbance(Struct):
    start: float
    end: float
    time: float
    cause: str
    peak: float
    host: Host | None


class Context(Struct):
    hosts: int = 1
    network: str | None = None
    metrics: dict[str, MetricSummary | None] = {}
    disturbed: float | None = None
    disturbances: list[Disturbance] = []
