"""A host's samples, summed by burst, cluster and address."""

import contextlib
import time
from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array, join, mix, sum_by_key, table
from onlinetrace.online import merging
from onlinetrace.online.host import Host, site_pairs
from onlinetrace.online.samples.reader import SampleReader
from onlinetrace.online.step import Step
from onlinetrace.online.windows.bursts import Bursts
from onlinetrace.sources.live.sampler import Sampler

LABELS = ("previous", "site", "cluster", "module", "offset", "python", "line")
# `time` is the sum of the samples' weights, `squares` that of their squares, and `serial` the part
# outside OpenMP's regions.
TIMES = ("time", "squares", "serial")
SUMS = np.dtype([(name, "i8") for name in ("key", *LABELS, "samples")] + [(name, "f8") for name in TIMES])
MOST_ROWS = 50_000

# With `auto`: quickly at first, for a short job. The rates are primes, so as not to keep step with a timer.
_FIRST_RATE, _FIRST_SECONDS, _LATER_RATE = 499, 10, 97
_FULL_RANKS, _LEAST_RATE = 16, 1  # a larger job gets as many samples as one of that many ranks
_LEAST_BUDGET = 100_000  # a smaller one is all needed for calls
_SHORTEST_PAUSE = 0.02  # seconds between looks at the ranks


def merge_sums(tables: list[Array]) -> Array:
    """Beyond MOST_ROWS, the smallest lose their address and count as unnamed."""
    rows = sum_by_key(tables, LABELS)
    if len(rows) <= MOST_ROWS:
        return rows
    small = np.argsort(rows["time"])[: len(rows) - MOST_ROWS // 2]
    rows["offset"][small] = rows["line"][small] = 0
    rows["key"][small] = mix(*(rows[name][small] for name in LABELS))
    return sum_by_key([rows], LABELS)


class SampleSums(TypedDict):
    sums: Annotated[Array, merge_sums]
    texts: Annotated[dict[int, str], merging.by_key(merging.first)]  # modules and Python's functions, by key
    refused: Annotated[str | None, merging.first]  # why a rank's samples could not be mapped


class SamplesLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._readers: dict[int, SampleReader] = {}
        self._refused: str | None = None
        self._began = self._looked = time.monotonic()
        self._is_early = True
        host.on_tick.append(self._tick)

    def add(self, number: int, fd: int) -> None:
        """Takes over a rank's perf event."""
        host, rank = self._host, self._host.ranks[number]
        try:
            reader = SampleReader(host.memories[number], Sampler(fd), host.to_ticks)
            reader.run_at(self._rate())
        except OSError as error:
            self._refused = error.strerror
            return
        self._readers[number] = reader
        if host.job.config.budget >= _LEAST_BUDGET:
            rank.derived.append(reader)

    def sums(self) -> SampleSums | None:
        host = self._host
        host.now()
        taken = {number: reader.take_placed() for number, reader in self._readers.items()}
        taken = {number: parts for number, parts in taken.items() if len(parts[0])}
        if not taken:
            return {"sums": np.zeros(0, SUMS), "texts": {}, "refused": self._refused}
        ranks = [host.ranks[number] for number in taken]
        by_rank, bursts = map(list, zip(*taken.values(), strict=True))
        labels = host.part(Bursts).labels([rank.readers[0] for rank in ranks], bursts)
        samples = join(by_rank)
        columns = {name: samples[name] for name in ("module", "offset", "python", "line")}
        columns["cluster"] = np.concatenate([part["cluster"] for part in labels]) * (join(bursts)["end"] > 0)
        columns["previous"], columns["site"] = site_pairs(ranks, by_rank)
        weight = samples["weight"]
        rows = table(
            SUMS,
            key=mix(*columns.values()),
            samples=1,
            time=weight,
            squares=weight**2,
            serial=weight * samples["serial"],
            **columns,
        )
        wanted, texts = set(np.union1d(rows["module"], rows["python"]).tolist()), dict[int, str]()
        for number in taken:
            known = self._readers[number].texts
            texts |= {key: known[key] for key in wanted & known.keys()}
        return {"sums": merge_sums([rows]), "texts": texts, "refused": self._refused}

    def _rate(self) -> float:
        job = self._host.job
        if not isinstance(job.config.sampling, str):
            return job.config.sampling
        rate = _FIRST_RATE if self._is_early else _LATER_RATE
        return max(rate * min(_FULL_RANKS / job.size, 1), _LEAST_RATE)

    def _tick(self) -> None:
        if (now := time.monotonic()) - self._looked < _SHORTEST_PAUSE:
            return
        self._looked = now
        if self._is_early and now - self._began > _FIRST_SECONDS:
            self._is_early = False
            for reader in self._readers.values():
                with contextlib.suppress(OSError):
                    reader.run_at(self._rate())
        for reader in self._readers.values():
            if reader.is_due:
                reader.drain()


SUM: Step[None, SampleSums] = Step(
    "samples.sum",
    lambda host, _: host.part(SamplesLeaf).sums(),
    merging.of(SampleSums),
    delta=lambda sums: sums,
)
