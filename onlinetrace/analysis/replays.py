"""What the replays of the kept regions show, as the analysis is given it. answers/ reads and replays them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from onlinetrace.model.detail import Pair
from onlinetrace.model.regions import Region
from onlinetrace.replay.study import Study
from onlinetrace.structure.phases import Steps

if TYPE_CHECKING:
    from onlinetrace.replay.lanes import LaneGraph, LaneSchedule  # a job without devices never loads it

# With more of the time than this in calls whose other end is unknown, waiting cannot be told from transfer.
_MOST_UNPAIRED = 0.05


@dataclass
class Replayed:
    study: Study
    steps: Steps | None  # for timing the phases
    pairs: set[Pair]

    @property
    def unpaired(self) -> float:
        return float(self.study.blind / self.study.rank_time)

    @property
    def is_paired(self) -> bool:
        return self.unpaired <= _MOST_UNPAIRED


class Standing(NamedTuple):
    """A replayed region, or a part of one, and the share of the run that it stands for."""

    region: Region
    replayed: Replayed
    weight: float
    behaviour: int | None = None
    only_for_stages: bool = False  # another replay stands for its time in the run

    def seconds_per_nanosecond(self, whole: float) -> float:
        """What turns its times into those that it stands for, in a ledger of that whole."""
        return whole * self.weight / self.replayed.study.rank_time


class DeviceRegion(NamedTuple):
    id: int
    weight: float
    graph: "LaneGraph"
    texts: list[str]  # the names of its spans
    unchanged: "LaneSchedule"


class DeviceReplays:
    """What-ifs on the regions' spans. Their weights grow by `scale`, so that they stand for all the devices' work."""

    def __init__(self, regions: list[DeviceRegion], scale: float) -> None:
        self.regions, self._scale = regions, scale
        self._gains: dict[Hashable, float] = {}

    def gain(self, faster: Mapping[str, float], balanced: bool = False) -> float:
        """The share of the run that is saved. Balanced ranks take as long as the mean one would by itself."""
        if (key := (*faster.items(), balanced)) not in self._gains:
            self._gains[key] = 0
            for region in self.regions:
                ends = region.graph.replay(faster, not balanced).ends
                left = (ends.mean() if balanced else ends.max()) / region.unchanged.ends.max()
                self._gains[key] += self._scale * region.weight * float(1 - left)
        return self._gains[key]
