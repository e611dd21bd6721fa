"""How a job hung or ended. docs/formats.md gives each field's meaning."""

from typing import Literal

from msgspec import Struct

from onlinetrace.model.texts import Code, Ranks, Sentence, SiteId


class EndedRank(Struct):
    rank: int
    how: Literal["aborted", "died"]
    time: float
    signal: str | None = None
    exit_status: int | None = None
    in_call: bool = False
    call: str | None = None
    code: Code | None = None


class Ending(Struct):
    ranks: list[EndedRank]  # the first to end comes first
    count: int | None = None  # of all the ranks that aborted or died
    sentence: Sentence = ""

    def __post_init__(self) -> None:
        if not self.ranks:
            raise ValueError("an ending has no ranks")


class AwaitedPeer(Struct):
    rank: int
    peer: int
    tag: int | None


class StuckRanks(Struct):
    ranks: Ranks
    count: int
    state: str
    since: float
    call: str | None = None
    site: SiteId | None = None
    code: Code | None = None
    waiting_for: Ranks | None = None
    waiting_for_count: int | None = None  # 0 if there are none, or they are not known
    tag: int | None = None  # if they all wait for a message with the same
    peers: list[AwaitedPeer] = []
    text: Sentence = ""


class Hang(Struct):
    since: float
    duration: float
    whole_job: bool
    groups: list[StuckRanks] = []
    lines: list[Sentence] = []
