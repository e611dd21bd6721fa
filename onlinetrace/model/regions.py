"""The kept regions, as the report and manifest.json list them. docs/formats.md gives each field's meaning."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from onlinetrace.model.texts import Code, Ranks

RegionKind = Literal["representative", "outlier", "requested", "final", "full"]
Obstacle = Literal["budget", "overhead", "overwritten", "error"]  # why a slow iteration has no region


class Outlier(Struct):
    start: float
    duration: float
    typical: float
    excess: float
    rank: int | None = None
    code: Code | None = None
    off_cpu: bool | None = None


class SlowIteration(Outlier):
    region: int | None = None
    obstacle: Obstacle | None = None


class RegionPeriod(Struct):
    seconds: float
    calls: int | None
    nesting: list[int]
    source: str


class Region(Struct):
    id: int
    kind: RegionKind
    start: float
    end: float
    ranks: int
    rank_list: Annotated[Ranks, Meta(pattern=r"^\d+(-\d+)?(,\d+(-\d+)?)*$")]
    events: int
    bytes: int
    behaviour: int | None = None
    iterations: int | None = None
    stable: bool = True
    coverage: float | None = None
    error: float | None = None
    period: RegionPeriod | None = None
    reduced: list[str] = []
    lacking: list[str] = []
    first_kept: float | UnsetType | None = UNSET
    outlier: Outlier | UnsetType = UNSET


class Chunk(Struct):
    """Whole iterations of a region, in one file from each host. Its times are nanoseconds."""

    index: int = 0
    files: int = 0
    bytes: int = 0
    events: int = 0
    records: int = 0  # rows: a call has one for each request that it completes
    start: int | None = None
    end: int | None = None
    iterations: int | None = None
    streams: dict[str, int] = {}  # by kind, how many files it has of other records than calls
    lacking: dict[str, int] = {}  # by kind, how many ranks may have lost some


class Manifest(Struct):
    regions: list[Region]
    chunks: dict[int, list[Chunk]]  # by region
    format: int = 1

    def __post_init__(self) -> None:
        if lacking := [region.id for region in self.regions if region.id not in self.chunks]:
            raise ValueError(f"region {lacking[0]} has no chunks")
