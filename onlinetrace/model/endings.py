"""How a job hung or ended. docs/formats.md gives each field's meaning."""

from typing import Literal

from msgspec import Struct

from onlinetrace.model.texts import Code, CodeFile, Ranks, Sentence, SiteId

EndingCause = Literal[
    "crash", "abort", "out_of_memory", "time_limit", "cancelled", "hang", "left_early", "unknown"
]
HangCause = Literal["stuck", "deadlock", "mismatch"]
ThreadKind = Literal["main", "other", "child"]


class CodeFrame(Struct, frozen=True):
    function: Code
    file: CodeFile | None = None
    line: int | None = None
    own: bool = False


def culprit_and_callee(frames: list[CodeFrame]) -> tuple[CodeFrame | None, CodeFrame | None]:
    """The application's innermost frame, and the library's function that it has called. Frames are innermost first."""
    for index, frame in enumerate(frames):
        if frame.own:
            return frame, frames[index - 1] if index else None
    return None, next(iter(frames), None)


class MergedStack(Struct):
    ranks: Ranks
    count: int
    state: str
    thread: ThreadKind = "main"
    frames: list[CodeFrame] = []


class EndedRank(Struct):
    rank: int
    how: Literal["aborted", "died", "finalized"]
    time: float
    signal: str | None = None
    exit_status: int | None = None
    in_call: bool = False
    call: str | None = None
    code: Code | None = None
    stack: list[CodeFrame] = []
    lacked: Literal["stack", "addresses", "memory"] | None = None


class Ending(Struct):
    ranks: list[EndedRank]  # the first to end comes first
    count: int | None = None  # of all the ranks that aborted or died
    sentence: Sentence = ""
    cause: EndingCause = "unknown"

    def __post_init__(self) -> None:
        if not self.ranks:
            raise ValueError("an ending has no ranks")

    @property
    def is_from_outside(self) -> bool:
        """The job itself was well."""
        return self.cause in ("time_limit", "cancelled")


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
    root: int | None = None


class CollectiveSide(Struct):
    ranks: Ranks
    count: int
    call: str
    root: int | None


class Hang(Struct):
    since: float
    duration: float
    whole_job: bool
    groups: list[StuckRanks] = []
    lines: list[Sentence] = []
    cause: HangCause | None = None
    cycle: list[int] = []
    clash: list[CollectiveSide] = []
    is_certain: bool = True
    stacks: list[MergedStack] = []
