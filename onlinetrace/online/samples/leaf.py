"""A host's samples, summed by stack, burst and time."""

import time
from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array, join, sum_by_key, table
from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.samples.reader import SampleReader
from onlinetrace.online.samples.sums import ENDED, LABELS, SUMS, at_most, sums_of
from onlinetrace.online.step import Step
from onlinetrace.online.windows.bursts import Bursts
from onlinetrace.sources.live.sampler import FRAME, Sampler

MOST_ROWS = 20_000

_LEAST_BUDGET = 100_000  # a smaller one is all needed for calls
_SHORTEST_PAUSE = 0.02  # seconds between looks at the ranks
# Samples are told apart in time as finely as a stage's ends are known: by nanoseconds, and by parts of a report's time.
_FINEST_SLICE, _MOST_SLICES = 1 << 26, 32


class SampleSums(TypedDict):
    sums: Annotated[Array, lambda tables: at_most(sum_by_key(tables, LABELS), MOST_ROWS)]
    ended: Annotated[Array, join]
    stacks: Annotated[dict[int, bytes], merging.united]  # FRAME records, the innermost first
    texts: Annotated[dict[int, str], merging.by_key(max)]  # a path's is longer once it has been replaced
    cost: Annotated[float, sum]  # seconds, inside the ranks
    refused: Annotated[str | None, merging.first]  # why a rank's samples could not be mapped


_merge_fields = merging.of(SampleSums)


def merge(replies: list[SampleSums]) -> SampleSums:
    """Without the stacks that no row is left of."""
    merged = _merge_fields(replies)
    merged["stacks"] = {key: merged["stacks"][key] for key in np.unique(merged["sums"]["stack"]).tolist()}
    return merged


class SamplesLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._readers: dict[int, SampleReader] = {}
        self._stacks: dict[int, bytes] = {}
        self._unsent: list[SampleSums] = []
        self._refused: str | None = None
        self._cost = 0  # ticks that have been told
        self._looked = time.monotonic()
        host.on_tick.append(self._tick)

    def add(self, number: int, fd: int) -> None:
        """Takes over the memory of a rank's samples."""
        host = self._host
        try:
            sampler = host.ranks[number].sampler = Sampler(fd)
        except OSError as error:
            self._refused = error.strerror
            return
        if host.job.config.sampling == "off":
            return
        self._readers[number] = SampleReader(host.memories[number], sampler, self._stacks)
        if host.job.config.budget >= _LEAST_BUDGET:
            host.ranks[number].derived.append(self._readers[number])

    def sums(self) -> SampleSums:
        unsent, self._unsent = self._unsent, []
        return merge([*unsent, self._take()])

    def _take(self) -> SampleSums:
        host = self._host
        host.now()
        taken = {number: reader.take_samples() for number, reader in self._readers.items()}
        taken = {number: parts for number, parts in taken.items() if len(parts[0])}
        sums, ended = self._summed(taken) if taken else (np.zeros(0, SUMS), np.zeros(0, ENDED))
        stacks, texts = self._stacks.copy(), dict[int, str]()
        self._stacks.clear()
        wanted = set(np.unique(np.frombuffer(b"".join(stacks.values()), FRAME)["code"]).tolist())
        for number in taken:
            known = self._readers[number].texts
            texts |= {key: known[key] for key in wanted & known.keys()}
        told, self._cost = self._cost, sum(reader.sampler.cost for reader in self._readers.values())
        cost = (self._cost - told) * host.tick_length / 1e9
        return SampleSums(
            sums=sums, ended=ended, stacks=stacks, texts=texts, cost=cost, refused=self._refused
        )

    def _summed(self, taken: dict[int, tuple[Array, Array]]) -> tuple[Array, Array]:
        host, ranks = self._host, [self._host.ranks[number] for number in taken]
        by_rank, bursts = map(list, zip(*taken.values(), strict=True))
        labels = host.part(Bursts).labels([rank.readers[0] for rank in ranks], bursts)
        for rank, part in zip(ranks, by_rank, strict=True):
            is_placed = part["previous"] >= 0
            for end in "previous", "site":
                part[end][is_placed] = rank.site_ids[part[end][is_placed]]
        samples = join(by_rank)
        places = {name: samples[name] for name in ("previous", "site")}
        places["cluster"] = np.concatenate([part["cluster"] for part in labels]) * (join(bursts)["end"] > 0)
        is_sample = samples["token"] == 0
        ended = table(ENDED, key=samples["token"], **places)[~is_sample]
        samples, places = samples[is_sample], {name: column[is_sample] for name, column in places.items()}
        when = host.to_job(samples["time"])
        width = max(_FINEST_SLICE, 1 << (int(np.ptp(when)) // _MOST_SLICES).bit_length()) if len(when) else 1
        places["when"] = when // width * width + width // 2
        return sums_of(samples["weight"], stack=samples["stack"], flags=samples["flags"], **places), ended

    def _tick(self) -> None:
        if (now := time.monotonic()) - self._looked < _SHORTEST_PAUSE:
            return
        self._looked = now
        for reader in self._readers.values():
            if reader.is_due:
                reader.drain()
        if sum(reader.held for reader in self._readers.values()) > MOST_ROWS:
            self._unsent = [self.sums()]


SUM: Step[None, SampleSums] = Step(
    "samples.sum", lambda host, _: host.part(SamplesLeaf).sums(), merge, delta=lambda sums: sums
)
