"""The profiles of one job's ranks. A rank's calls are its waits for its devices, and the starts of its steps."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onlinetrace.arrays import Array, table, text_key
from onlinetrace.config import Config
from onlinetrace.errors import InputError
from onlinetrace.model import records
from onlinetrace.model.source import MARKS, SPANS
from onlinetrace.model.spans import ON_HOST
from onlinetrace.ranges import format_ranks
from onlinetrace.sources.imports.kineto.events import nothing_in, read_events
from onlinetrace.sources.imports.kineto.spans import RankSpans
from onlinetrace.sources.imports.trace import LONGEST, Job, Place, Progress, Trace
from onlinetrace.sources.recording import MEASURED, Beside, Calls
from onlinetrace.units import format_time

MOST_SPANS = 4_000_000  # all are held in memory
_TOGETHER = 0.05  # of the trace


class _Profile(NamedTuple):
    path: Path
    rank: int | None
    world_size: int
    base: int
    spans: Array
    marks: Array
    texts: dict[int, str]
    is_inferred: bool


def open_kineto(files: list[Path], config: Config, done: Progress) -> Trace:
    profiles = sorted(_read(files, done), key=lambda profile: profile.rank or 0)
    job = Job(
        files[0].name.partition(".")[0] if len(files) == 1 else files[0].absolute().parent.name,
        [1] * len(files),
        config,
    )
    job.notes |= _notes(profiles)
    ranges = [(each.base, rows) for each in profiles for rows in (each.spans, each.marks) if len(rows)]
    origin = min(base + int(rows["start"].min()) for base, rows in ranges)
    length = max(base + int(rows["end"].max()) for base, rows in ranges) - origin + 1
    if length >= LONGEST:
        raise InputError(
            f"The events of {files[0]} and any others are over 78 hours apart. Give the files of one job."
        )
    firsts = [
        min(each.base + int(rows["start"].min()) for rows in (each.spans, each.marks) if len(rows))
        for each in profiles
    ]
    if (apart := max(firsts) - origin) > _TOGETHER * length:
        job.notes["staggered"] = (
            f"The ranks' profiles begin up to {format_time(apart / 1e9)} apart. What a rank did before its first event "
            "is unknown, and counts as idle. Profile more steps to make that matter less."
        )
    batch: list[Calls | Beside] = []
    for rank, profile in enumerate(profiles):
        for kind, rows in (SPANS, profile.spans), (MARKS, profile.marks):
            for name in "start", "end":
                rows[name] -= origin - profile.base
            rows["end"] = np.maximum(rows["end"], 1)
            rows[:] = rows[np.argsort(rows["end"], kind="stable")]
            batch += [Beside(rank, kind, rows, profile.texts)] * bool(len(rows))
        batch.append(_calls(job, rank, profile, length))
    return job.trace("kineto", iter([batch]))


def _read(files: list[Path], done: Progress) -> Iterator[_Profile]:
    count = 0
    for index, path in enumerate(files):
        events = read_events(path, lambda share, index=index: done((index + share) / len(files)))  # type: ignore[misc]
        about = events.fields.get("distributedInfo")
        size = _number(about, "world_size") or len(files)
        found = RankSpans(events, size)
        if not len(found.spans) + len(found.marks):
            raise nothing_in(path)
        if (count := count + len(found.spans)) > MOST_SPANS:
            raise InputError(
                f"The files up to {path} have over {MOST_SPANS:,} spans. Import fewer ranks or steps."
            )
        base = _number(events.fields, "baseTimeNanoseconds") or 0
        yield _Profile(
            path, _number(about, "rank"), size, base, found.spans, found.marks, found.texts, found.is_inferred
        )


def _number(fields: Any, name: str) -> int | None:
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, int) and 0 <= value < 1 << 62 else None


def _notes(profiles: list[_Profile]) -> dict[str, str]:
    notes, ranks = {}, [profile.rank for profile in profiles if profile.rank is not None]
    for one, other in itertools.pairwise(profiles):
        if one.rank is not None and one.rank == other.rank:
            raise InputError(
                f"{one.path} and {other.path} are both of rank {one.rank}. Give one file for each rank."
            )
    size = max(profile.world_size for profile in profiles)
    is_whole = len(ranks) == size and ranks == list(range(size))
    if not is_whole and (ranks or len(profiles) > 1):
        which = (
            f"ranks {format_ranks(ranks)} of {size:,}"
            if len(ranks) == len(profiles)
            else "ranks that some do not name"
        )
        notes["some_ranks"] = (
            f"The files are of {which}, and are numbered from 0 here. Waiting is known only for collectives whose "
            "members are all there."
        )
    spans = [profile.spans for profile in profiles]
    if all((own["device"] == ON_HOST).all() for own in spans) and any(
        (own["kind"] == text_key("runtime")).any() for own in spans
    ):
        notes["no_kernels"] = (
            "The hosts call a device's runtime, but the profile has no kernels or copies in a form that is read. "
            "The figures are of the hosts alone."
        )
    if any(profile.is_inferred and (profile.spans["device"] != ON_HOST).any() for profile in profiles):
        notes["inferred"] = (
            "The profile has no cuda_sync events, so what each stream waited for is inferred from the times. "
            "Profile with enable_cuda_sync_events to record it."
        )
    return notes


def _calls(job: Job, rank: int, profile: _Profile, length: int) -> Calls:
    """Of all its threads, without overlap."""
    spans, texts = profile.spans, profile.texts
    steps = [key for key, text in texts.items() if text.startswith("ProfilerStep#")]
    starts, waits = (
        profile.marks["start"][np.isin(profile.marks["name"], steps)],
        spans[spans["kind"] == text_key("wait")],
    )
    names, name = np.unique(waits["name"], return_inverse=True)
    sites = np.array([job.site(texts[key]) for key in names.tolist()], int)
    events = np.concatenate(
        [
            table(records.EVENT, start=waits["start"], end=waits["end"], site=sites[name]),
            table(
                records.EVENT,
                start=starts,
                end=starts,
                site=job.site("ProfilerStep", Place("a step's start")),
            ),
            table(records.EVENT, start=[length], end=length, site=job.exit_site),
        ],
        dtype=records.EVENT,
    )
    events = events[np.argsort(events["start"], kind="stable")]
    events["end"] = np.maximum.accumulate(events["end"])
    events["start"][1:] = np.maximum(events["start"][1:], events["end"][:-1])
    events["count"], events["peer"], events["tag"], events["ordinal"] = 1, -1, -1, -1
    return Calls(
        rank,
        0,
        events,
        table(MEASURED, cpu=np.full(len(events), records.UNKNOWN_CPU), counters=records.UNKNOWN_COUNTER),
    )
