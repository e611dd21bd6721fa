"""The larger measurements of a run, which only some readers need. docs/formats.md gives each field's meaning."""

from typing import Literal, NamedTuple

from msgspec import Struct

from onlinetrace.model.measured import Load
from onlinetrace.model.texts import CodeFile, Host, Ranks, SiteId
from onlinetrace.model.work import FileSeries, FunctionName

Pair = tuple[int, int]  # consecutive sites: a burst lies between them, and a call is at the second


class EdgeSums(Struct, kw_only=True):
    count: int
    burst_time: float
    call_time: float
    bytes: int = 0


class Edge(EdgeSums, kw_only=True):
    previous: SiteId
    site: SiteId

    @property
    def pair(self) -> Pair:
        return self.previous, self.site


class OtherEdges(EdgeSums, kw_only=True):
    edges: int  # how many are summed


class EdgeTimes(Struct, kw_only=True):
    burst_time: float
    call_time: float
    preempted: float = 0.0
    blocked: float = 0.0
    io: float = 0.0


class SlowestAtEdge(EdgeTimes, kw_only=True):
    rank: int


class EdgeLoad(EdgeTimes, kw_only=True):
    previous: SiteId
    site: SiteId
    ranks: int  # that have run it
    slowest: SlowestAtEdge

    @property
    def pair(self) -> Pair:
        return self.previous, self.site


class ClusterSums(Struct):
    id: int
    count: int
    time: float


class Scatter(Struct):
    x: list[int | float]
    y: list[float]
    cluster: list[int]


class WindowSums(Struct):
    start: float
    end: float
    compute: float
    mpi: float
    iteration_time: float | None = None
    clusters: list[ClusterSums] = []
    calls: dict[str, float] = {}
    load: list[float | None] = []
    host_load: dict[Host, float] = {}
    scatter: Scatter | None = None


class BehaviourSums(Struct):
    id: int
    time: float
    edges: list[Edge] = []
    other_edges: OtherEdges | None = None
    clusters: list[ClusterSums] = []


class GroupSums(Struct):
    ranks: Ranks
    size: int
    program: CodeFile | None
    role: Literal["compute", "service"]
    load: Load | None = None
    edges: list[Edge] = []
    edge_loads: list[EdgeLoad] = []


class Traffic(Struct):
    ranks_per_bin: int
    bytes: list[list[int]]


class Progress(Struct):
    events: list[int | float]
    times: list[float]


class SampledFunction(FunctionName, kw_only=True):
    serial: float = 0.0  # seconds outside parallel regions
    extents: list[tuple[int, int]] = []
    busiest: int | None = None


class SampledPlace(NamedTuple):
    previous: SiteId
    site: SiteId
    cluster: int
    function: int | None  # an index of `Samples.functions`, or None for all the others
    samples: int
    time: float


class Samples(Struct):
    time: float
    functions: list[SampledFunction]
    places: list[SampledPlace]

    def __post_init__(self) -> None:
        if any(
            place.function is not None and not 0 <= place.function < len(self.functions)
            for place in self.places
        ):
            raise ValueError("a sample's function is not listed")


class LoadedModule(Struct):
    path: CodeFile
    build_id: str | None


class Detail(Struct, kw_only=True):
    windows: list[WindowSums]
    edges: list[Edge]
    behaviours: list[BehaviourSums]
    other_edges: OtherEdges | None = None
    open_edges: list[Edge] = []
    edge_loads: list[EdgeLoad] = []
    groups: list[GroupSums] = []
    unsettled: list[Load] = []
    scatter_axes: list[str] = []
    ranks_per_bin: int = 1
    traffic: Traffic | None = None
    progress: Progress | None = None
    samples: Samples | None = None
    modules: list[LoadedModule] | None = None  # None if no build ids were recorded
    file_series: list[FileSeries] = []
