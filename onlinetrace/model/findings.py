"""What the analysis concludes from the measurements, as data. docs/formats.md gives each field's meaning."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from onlinetrace.model.notices import RankList
from onlinetrace.model.texts import ChosenName, Code, CodeFile, Quoted, Ranks, Sentence, SiteId
from onlinetrace.model.work import FileSeries, FunctionName

Breakdown = dict[str, float]  # shares by cause, which sum to 1

# A place or function with this part of a loss stands for all of it. With less than the other, it is not worth naming.
NEARLY_ALL, LEAST_PART = 0.9, 0.1


class Efficiency(Struct):
    parallel: float | None = None
    load_balance: float | None = None
    communication: float | None = None
    serialisation: float | None = None
    transfer: float | None = None
    off_cpu: float | None = None


class ThreadEfficiency(Struct):
    parallel: float
    serialisation: float
    load_balance: float
    scheduling: float


class DeviceEfficiency(Struct):
    parallel: float
    offload: float
    load_balance: float | None
    communication: float | None
    orchestration: float


class RunEfficiency(Efficiency):
    hybrid: float | None = None
    openmp: ThreadEfficiency | None = None
    device: DeviceEfficiency | None = None


class CoreFindings(Struct):
    breakdown: Breakdown | None = None


class StageFindings(Struct):
    efficiency: Efficiency | None = None
    breakdown: Breakdown | None = None


class GroupFindings(Struct):
    ranks: Ranks
    size: int
    program: CodeFile | None
    role: Literal["compute", "service"]
    efficiency: RunEfficiency
    breakdown: Breakdown
    better_size: int | None = None


class ReplayCheck(Struct):
    events: int
    error: float
    unpaired: float | None


class RegionFindings(Struct):
    id: int
    efficiency: Efficiency | None = None
    replay: ReplayCheck | None = None


class Place(Struct, omit_defaults=True):
    """Where some of a loss is. It has sites if nearly all of that is at one call, or in one burst."""

    code: Code
    share: float
    site: SiteId | None = None
    previous: SiteId | None = None  # only of a burst


class CallShare(Struct):
    call: str
    code: Code | None
    part: float  # of the time in question, which may be in other calls too


class Straggler(Struct):
    rank: int
    phase: str
    lag: float  # seconds a step


class RankMove(Struct):
    """Ranks that would better serve other groups."""

    count: int
    givers: list[RankList]
    takers: list[RankList]
    gain: float


class Evidence(Struct, omit_defaults=True):
    """What the words for a loss are made from. Each cause fills what it knows."""

    cause: str  # its file in analysis/losses/
    case: str = ""  # which form of that cause it is
    figures: dict[str, float] = {}
    place_count: int = 0  # without those that are slight beside the largest
    function: FunctionName | None = None
    function_part: float = 0.0  # of what the action mends
    callee: Code | None = None  # the library's function in which that time is
    mended_part: float = 1.0  # of the loss, that the action is about
    late: RankList | None = None
    waiting: RankList | None = None
    waits_in: CallShare | None = None
    wait_kind: str | None = None
    waiting_part: float = 0.0  # of the loss, that is known to be waiting in those calls
    files: FileSeries | None = None
    straggler: Straggler | None = None
    move: RankMove | None = None


class Loss(Struct):
    kind: str
    share: float
    gain: float | None
    place: Code | None = None
    places: list[Place] = []
    function: Code | None = None
    evidence: Evidence | None = None
    text: Sentence = ""
    summary: Sentence = ""
    action: Sentence = ""
    gain_range: Annotated[list[float], Meta(min_length=2, max_length=2)] | None = None
    count: int | None = None
    bytes: float | None = None


class Headline(Struct, omit_defaults=True):
    """What the first sentence is about: losses that can be saved, or time that is unexplained or is work."""

    about: Literal["loss", "unexplained", "work"]
    case: str = ""  # what kind of place most of that is at
    share: float = 0.0  # of the run
    advised: int = 1  # how many of the first losses that share is of
    part: float = 1.0  # of that share, at that place
    call: CallShare | None = None
    function: FunctionName | None = None
    place: Place | None = None
    kernel: ChosenName | None = None
    of_devices: bool = False  # the sentence gives their efficiency, and not the ranks'
    service: RankList | None = None  # the ranks that the efficiency leaves out


class Verdict(Struct):
    sentence: Sentence = ""
    losses: list[Loss] = []
    headline: Headline | None = None  # None if nothing was measured, or the job ended badly

    @property
    def advised(self) -> list[Loss]:
        """The losses that are worth acting on. An earlier release told only of one."""
        if not self.headline:
            return self.losses[:1]
        return self.losses[: self.headline.advised] if self.headline.about == "loss" else []


class WaitCause(Struct):
    ranks: Ranks
    state: str
    code: Code | None = None
    cluster: int | None = None
    count: int | None = None


class Wait(Struct):
    kind: str
    ranks: Ranks
    share: float
    call: str | None = None
    code: Code | None = None
    cause: WaitCause | None = None
    count: int | None = None


class ClusterShare(Struct):
    id: int | None
    share: float


class PathPlace(Struct):
    kind: Literal["burst", "call"]
    share: float
    code: Code | None = None
    call: str | None = None
    span: ChosenName | None = None  # with devices: the kernel or call that it is, or that the burst is before


class RankShare(Struct):
    rank: int
    share: float


class RanksComputing(Struct):
    start: float
    end: float
    ranks: list[float]


class CriticalPath(Struct):
    region: int
    length: float
    compute: float
    clusters: list[ClusterShare] = []
    sites: list[PathPlace] = []
    ranks: list[RankShare] = []
    work: float | None = None
    span: float | None = None
    parallelism: float | None = None
    computing: RanksComputing | None = None
    kinds: dict[str, float] | UnsetType = UNSET


class TypicalPhase(Struct):
    behaviour: int | None
    duration: float
    weight: float


class Phase(Struct):
    id: int
    site: SiteId
    previous: SiteId | None
    weight: float
    mean_duration: float
    call: str | None = None
    code: Code | None = None
    share: float | None = None
    efficiency: float | None = None
    room: float | None = None
    typical: list[TypicalPhase] = []


class PhaseModel(Struct):
    measured: float
    modelled: float
    error: float
    from_totals: float | None


class PredictedTime(Struct):
    time: float
    scaled: float
    at: float
    base: Quoted
    base_time: float


class Findings(Struct):
    efficiency: RunEfficiency | None = None
    breakdown: Breakdown | None = None
    cores: CoreFindings | None = None
    verdict: Verdict | None = None
    waiting: list[Wait] = []
    groups: list[GroupFindings] = []
    stages: list[StageFindings] = []  # one for each of the measured stages, or none
    regions: list[RegionFindings] = []
    critical_path: list[CriticalPath] = []
    phases: list[Phase] = []
    phase_model: PhaseModel | None = None
    predicted: PredictedTime | None = None

    def of_region(self, region: int) -> RegionFindings:
        return next((listed for listed in self.regions if listed.id == region), RegionFindings(region))
