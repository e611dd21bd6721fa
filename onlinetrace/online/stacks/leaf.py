"""The stacks of a host's threads: from a call's site, from outside for one that is blocked, or from samples."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, NamedTuple, TypedDict

import numpy as np

from onlinetrace.arrays import Array, text_key
from onlinetrace.model import rank_sets
from onlinetrace.model.endings import ThreadKind
from onlinetrace.model.sample_records import Taken
from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.sources.live.descendants import descendants
from onlinetrace.sources.live.other_process import CodeFiles, OtherProcess, ReadFrame
from onlinetrace.sources.live.sampler import FRAME, Sampler
from onlinetrace.sources.live.tasks import is_stopped, program_of, task_state, threads_of, where_blocked

MOST_STACKS, DEEPEST = 64, 48
_MOST_CHILDREN = 16  # of a rank
_LATEST_SAMPLES = 256  # of a rank
_TRIES, _BETWEEN_TRIES = 3, 0.002  # for a thread that naps, and is awake just as we look


class Spot(NamedTuple):
    """Where a thread is: at a site, or in FRAME records, the innermost first."""

    state: str
    thread: ThreadKind
    site: int | None = None
    frames: bytes = b""
    flags: int = 0  # `Taken`


Spots = list[tuple[Spot, bytes]]  # with their ranks; they arrive as plain lists


def texts_of(frames: bytes, texts: dict[int, str]) -> dict[int, str]:
    """Those that the frames need."""
    return {code: texts[code] for code in np.frombuffer(frames, FRAME)["code"].tolist()}


def _joined(spots: Iterable[tuple[Spot, int]]) -> dict[Spot, int]:
    joined = defaultdict[Spot, int](int)
    for spot, ranks in spots:
        joined[spot] |= ranks
    return joined


def _merge_spots(lists: list[Spots]) -> Spots:
    """If there are too many, the most varied kind loses its deepest frames. No rank is lost, and no rare stack."""
    spots = _joined((Spot(*spot), rank_sets.unpack(ranks)) for spot, ranks in chain(*lists))
    while len(spots) > MOST_STACKS:
        kind, _ = Counter(spot[:2] for spot in spots).most_common(1)[0]
        deepest = max(len(spot.frames) for spot in spots if spot[:2] == kind)
        spots = _joined(
            (_coarser(spot) if spot[:2] == kind and len(spot.frames) == deepest else spot, ranks)
            for spot, ranks in spots.items()
        )
    return [(spot, rank_sets.pack(ranks)) for spot, ranks in spots.items()]


def _coarser(spot: Spot) -> Spot:
    return spot._replace(frames=spot.frames[FRAME.itemsize :]) if spot.frames else Spot(*spot[:2])


class Stacks(TypedDict):
    spots: Annotated[Spots, _merge_spots]
    texts: Annotated[dict[int, str], merging.united]


_merge_fields = merging.of(Stacks)


def merge(replies: list[Stacks]) -> Stacks:
    merged = _merge_fields(replies)
    merged["texts"] = texts_of(b"".join(spot.frames for spot, _ in merged["spots"]), merged["texts"])
    return merged


class _Look:
    """At one rank."""

    def __init__(self, host: Host, number: int, files: CodeFiles, texts: dict[int, str]) -> None:
        self._rank, self._memory, self._files, self._texts = (
            host.ranks[number],
            host.memories[number],
            files,
            texts,
        )
        sampler = self._rank.sampler
        self._own = {frame.module for site in self._memory.sites() for frame in site.stack if frame.own}
        self._own |= sampler.own_modules() if sampler else set()
        if not self._memory.python["interpreter"]:
            self._own.add(str(Path(f"/proc/{self._memory.pid}/exe").resolve()))

    def spots(self) -> Iterator[Spot]:
        rank, memory, pid = self._rank, self._memory, self._memory.pid
        if rank.state != "running":
            yield Spot(rank.state, "main", rank.site_id(memory.last_site()) if rank.state != "died" else None)
            return
        main, *others = (thread.now() for thread in memory.threads())
        stopped = "stopped" * is_stopped(pid)
        with OtherProcess(pid, pid, memory.python, self._files) as process:
            if main:
                yield Spot(stopped or "waiting", "main", rank.site_id(main.site))
            else:
                yield self._of_thread(process, pid, pid, "main")
            yield from (
                Spot(stopped or "waiting", "other", rank.site_id(call.site)) for call in others if call
            )
            spots = (
                self._of_thread(process, pid, thread, "other") for thread in threads_of(pid) if thread != pid
            )
            # The others are idle workers, and libraries' helpers.
            yield from (spot for spot in spots if np.frombuffer(spot.frames, FRAME)["own"].any())
        for child in list(descendants(pid))[:_MOST_CHILDREN]:
            if name := program_of(child):
                with OtherProcess(child, pid, memory.python, self._files) as process:
                    spot = self._of_thread(process, child, child, "child")
                is_known = np.frombuffer(spot.frames, FRAME)["own"].any()
                yield spot if is_known else self._spot(spot.state, "child", [ReadFrame(f"[{name}]", 0)], True)

    def _of_thread(self, process: OtherProcess, pid: int, thread: int, kind: ThreadKind) -> Spot:
        for _ in range(_TRIES):
            if blocked := where_blocked(pid, thread):
                frames, is_whole = process.stack(blocked)
                if (again := where_blocked(pid, thread)) and again.stack_pointer == blocked.stack_pointer:
                    return self._spot("stopped" if is_stopped(pid) else "blocked", kind, frames, is_whole)
            elif (
                self._rank.sampler
                and kind != "child"
                and (spot := self._sampled(self._rank.sampler, thread, kind))
            ):
                return spot
            elif kind == "other":
                break
            time.sleep(_BETWEEN_TRIES)
        state = "computing" if task_state(Path(f"/proc/{pid}/task/{thread}")) == "R" else "blocked"
        return self._spot(state, kind, process.stack(None)[0] if thread == pid else [], True)

    def _sampled(self, sampler: Sampler, thread: int, kind: ThreadKind) -> Spot | None:
        """The commonest stack since the rank's last call, or else the latest."""
        samples = sampler.latest(_LATEST_SAMPLES)
        samples = samples[(samples["thread"] == thread) & (samples["depth"] > 0)]
        if kind == "main":
            samples = samples[samples["flags"] & Taken.IN_MPI == 0]
        last_call = self._rank.readers[0].events.last()[1]["end"].max(initial=0)
        since = samples[samples["time"] > last_call] if self._memory.has_calls else samples[:0]
        if not len(samples) or task_state(Path(f"/proc/{self._memory.pid}/task/{thread}")) != "R":
            return None
        spot = sampled_spot(sampler, commonest(since)[0][0] if len(since) else samples[-1], kind)
        self._texts |= texts_of(spot.frames, sampler.texts)
        return spot

    def _spot(self, state: str, kind: ThreadKind, frames: list[ReadFrame], is_whole: bool) -> Spot:
        self._texts |= {text_key(frame.text): frame.text for frame in frames}
        rows = np.array(
            [(text_key(text), offset, is_own or text in self._own) for text, offset, is_own in frames], FRAME
        )
        return cut_short(Spot(state, kind, None, rows.tobytes(), int(Taken.WHOLE) * is_whole))


def commonest(samples: Array) -> list[tuple[np.void, int]]:
    """The latest sample of each stack, and how many it has, with the most first."""
    _, latest, counts = np.unique(samples["stack"][::-1], return_index=True, return_counts=True)
    return [(samples[-1 - latest[at]], int(counts[at])) for at in np.lexsort((latest, -counts))]


def sampled_spot(sampler: Sampler, sample: np.void, kind: ThreadKind) -> Spot:
    flags = int(sample["flags"] & (Taken.WHOLE | Taken.IN_MPI))
    return cut_short(Spot("computing", kind, None, sampler.frames_of(sample), flags))


def cut_short(spot: Spot) -> Spot:
    most = DEEPEST * FRAME.itemsize
    if len(spot.frames) <= most:
        return spot
    return spot._replace(frames=spot.frames[:most], flags=spot.flags & ~int(Taken.WHOLE))


def take(host: Host, _: None) -> Stacks:
    files, texts = CodeFiles(), dict[int, str]()
    spots = [
        (spot, rank_sets.pack(1 << number))
        for number in host.memories
        for spot in _Look(host, number, files, texts).spots()
    ]
    return merge([Stacks(spots=spots, texts=texts)])


TAKE: Step[None, Stacks] = Step("stacks.take", take, merge)
