"""The larger measurements of a run, which only some readers need. docs/formats.md gives each field's meaning."""

from typing import Literal, NamedTuple

from msgspec import Struct

from onlinetrace.model.machine import MemorySeries
from onlinetrace.model.measured import Load
from onlinetrace.model.texts import CodeFile, Host, Ranks, SiteId
from onlinetrace.model.work import FileSeries, FunctionName

DEEPEST_STACK = 2000  # functions; a sample has at most 256 frames, and then those that are inlined into them

# `text` turns numbers into text or back, `io` is in a file's calls, and `system` in the kernel for anything else.
State = Literal["work", "text", "io", "system", "mpi"]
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
    own: bool | None = None
    handicap: str | None = None  # see symbols/handicaps.py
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


class StackNode(NamedTuple):
    """A function under one path of callers."""

    caller: int | None  # an earlier node
    function: int


class SampledStack(NamedTuple):
    node: int  # its innermost
    place: int | None  # None in MPI, or if the burst is not known
    stage: int | None
    thread: Literal["main", "other"]
    state: State
    samples: int
    time: float


class Samples(Struct):
    time: float
    functions: list[SampledFunction]
    places: list[SampledPlace]
    nodes: list[StackNode] = []
    stacks: list[SampledStack] = []

    def __post_init__(self) -> None:
        references = [
            *((place.function, len(self.functions)) for place in self.places),
            *((node.function, len(self.functions)) for node in self.nodes),
            *((node.caller, index) for index, node in enumerate(self.nodes)),
            *((stack.node, len(self.nodes)) for stack in self.stacks),
            *((stack.place, len(self.places)) for stack in self.stacks),
        ]
        if any(index is not None and not 0 <= index < count for index, count in references):
            raise ValueError("a sample's function, caller or place is not listed")

    def path(self, stack: SampledStack) -> list[int]:
        """Its functions, the outermost first."""
        node, path = self.nodes[stack.node], list[int]()
        while node.caller is not None and len(path) < DEEPEST_STACK:
            path.append(node.function)
            node = self.nodes[node.caller]
        return [node.function, *reversed(path)]

    def to_change(self, stack: SampledStack) -> int:
        """The application's innermost function, which called any library; or else the innermost of all."""
        if stack.place is not None and (known := self.places[stack.place].function) is not None:
            return known
        path = self.path(stack)
        own = (function for function in reversed(path) if self.functions[function].own)
        return next(own, path[-1]) if self.functions[path[-1]].says_where else path[-1]

    def burst_of(self, stack: SampledStack) -> Pair | None:
        return None if stack.place is None else self.places[stack.place][:2]

    def cluster_of(self, stack: SampledStack) -> int | None:
        return None if stack.place is None else self.places[stack.place].cluster or None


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
    memory: list[MemorySeries] = []
