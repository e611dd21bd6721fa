"""The profiles of one job's ranks. A rank's calls are its waits for its devices, and the starts of its steps."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, mapped, table, text_key
from onlinetrace.config import Config
from onlinetrace.errors import InputError
from onlinetrace.model import records
from onlinetrace.model.notices import Notice, RankList
from onlinetrace.model.source import MARKS, SPANS
from onlinetrace.model.spans import ON_HOST
from onlinetrace.sources.imports.kineto.events import nothing_in, read_events
from onlinetrace.sources.imports.kineto.spans import RankSpans
from onlinetrace.sources.imports.trace import LONGEST, Progress, SourcePlace, Trace, TracedJob
from onlinetrace.sources.recording import MEASURED, Beside, Calls

MOST_SPANS = 4_000_000  # all are held in memory
_TOGETHER = (
    0.05  # ranks that begin further apart than this share of the trace seem idle for a time that matters
)


class _Profile(NamedTuple):
    path: Path
    rank: int | None
    world_size: int
    base: int
    spans: Array
    marks: Array
    texts: dict[int, str]
    is_inferred: bool

    @property
    def extent(self) -> tuple[int, int]:
        """From its first event to its last, on the clock that all ranks share."""
        tables = [rows for rows in (self.spans, self.marks) if len(rows)]
        start, end = min(rows["start"].min() for rows in tables), max(rows["end"].max() for rows in tables)
        return self.base + int(start), self.base + int(end)


def open_kineto(files: list[Path], config: Config, done: Progress) -> Trace:
    profiles = sorted(_read(files, done), key=lambda profile: profile.rank or 0)
    name = files[0].name.partition(".")[0] if len(files) == 1 else files[0].absolute().parent.name
    job = TracedJob(name, [1] * len(files), config)
    _check_ranks(job, profiles)
    _check_devices(job, profiles)
    starts, ends = zip(*(profile.extent for profile in profiles), strict=True)
    origin = min(starts)
    length = max(ends) - origin + 1
    if length >= LONGEST:
        raise InputError(
            f"The events of {files[0]} and any others are over 78 hours apart. Give the files of one job."
        )
    if (apart := max(starts) - origin) > _TOGETHER * length:
        job.note(Notice("staggered", figures={"apart": apart / 1e9}))
    batch: list[Calls | Beside] = []
    for rank, profile in enumerate(profiles):
        for kind, rows in (SPANS, profile.spans), (MARKS, profile.marks):
            for time in "start", "end":
                rows[time] -= origin - profile.base
            rows["end"] = np.maximum(rows["end"], 1)
            rows[:] = rows[np.argsort(rows["end"], kind="stable")]
            batch += [Beside(rank, kind, rows, profile.texts)] * bool(len(rows))
        batch.append(_calls(job, rank, profile, length))
    return job.trace("kineto", iter([batch]))


def _read(files: list[Path], done: Progress) -> Iterator[_Profile]:
    count = 0
    for index, path in enumerate(files):
        events = read_events(path, lambda share, index=index: done((index + share) / len(files)))  # type: ignore[misc]
        size = events.world_size or len(files)
        rank = RankSpans(events, size)
        if not len(rank.spans) + len(rank.marks):
            raise nothing_in(path)
        if (count := count + len(rank.spans)) > MOST_SPANS:
            raise InputError(
                f"The files up to {path} have over {MOST_SPANS:,} spans. Import fewer ranks or steps."
            )
        yield _Profile(
            path, events.rank, size, events.base, rank.spans, rank.marks, rank.texts, rank.is_inferred
        )


def _check_ranks(job: TracedJob, profiles: list[_Profile]) -> None:
    for one, other in itertools.pairwise(profiles):
        if one.rank is not None and one.rank == other.rank:
            raise InputError(
                f"{one.path} and {other.path} are both of rank {one.rank}. Give one file for each rank."
            )
    ranks = [profile.rank for profile in profiles if profile.rank is not None]
    size = max(profile.world_size for profile in profiles)
    if len(ranks) < len(profiles):
        if len(profiles) > 1:
            job.note(Notice("some_ranks", "unnamed"))
    elif len(ranks) != size or ranks != list(range(size)):
        job.note(Notice("some_ranks", figures={"size": size}, ranks=RankList.of(ranks)))


def _check_devices(job: TracedJob, profiles: list[_Profile]) -> None:
    with_devices = [profile for profile in profiles if (profile.spans["device"] != ON_HOST).any()]
    if not with_devices and any((profile.spans["kind"] == text_key("runtime")).any() for profile in profiles):
        job.note(Notice("no_kernels"))
    if any(profile.is_inferred for profile in with_devices):
        job.note(Notice("inferred"))


def _calls(job: TracedJob, rank: int, profile: _Profile, length: int) -> Calls:
    """A rank's calls, from all its threads. Where two overlap, the later one is shortened."""
    spans, texts = profile.spans, profile.texts
    steps = [key for key, text in texts.items() if text.startswith("ProfilerStep#")]
    starts = profile.marks["start"][np.isin(profile.marks["name"], steps)]
    waits = spans[spans["kind"] == text_key("wait")]
    sites = mapped(waits["name"], lambda key: job.site(texts[key]))
    step_site = job.site("ProfilerStep", SourcePlace("a step's start"))
    parts = [
        table(records.EVENT, start=waits["start"], end=waits["end"], site=sites),
        table(records.EVENT, start=starts, end=starts, site=step_site),
        table(records.EVENT, start=[length], end=length, site=job.exit_site),
    ]
    events = np.concatenate(parts, dtype=records.EVENT)
    events = events[np.argsort(events["start"], kind="stable")]
    events["end"] = np.maximum.accumulate(events["end"])
    events["start"][1:] = np.maximum(events["start"][1:], events["end"][:-1])
    events["count"], events["peer"], events["tag"], events["ordinal"] = 1, -1, -1, -1
    cpu = np.full(len(events), records.UNKNOWN_CPU)
    return Calls(rank, 0, events, table(MEASURED, cpu=cpu, counters=records.UNKNOWN_COUNTER))
