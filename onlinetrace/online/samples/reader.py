"""One rank's samples, each placed in the burst that it fell in. Those inside MPI are dropped."""

from collections.abc import Callable
from os.path import basename

import numpy as np

from onlinetrace.arrays import Array, join, table
from onlinetrace.model.records import BURST
from onlinetrace.model.source import SAMPLES
from onlinetrace.sources.live.library import recorder_path
from onlinetrace.sources.live.mappings import Mappings
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.sources.live.sampler import Sampler
from onlinetrace.sources.recording import MemoryStream

_IN_REGIONS = [("start", "i8"), ("end", "i8"), ("module", "u8"), ("offset", "i8"), ("python", "u8")]
# `weight` is the CPU time that it stands for, in nanoseconds. `read` is when Python's stack was.
SAMPLE = np.dtype(
    [
        *_IN_REGIONS,
        ("weight", "f8"),
        ("serial", "?"),
        ("read", "i8"),
        ("line", "i8"),
        ("previous", "i8"),
        ("site", "i8"),
    ]
)
_RECORDER = recorder_path().name
_KEPT = 4096  # for regions
_MOST_WAITING = 4096  # for the end of a burst or call


class SampleReader(MemoryStream):
    """`to_ticks` converts times of CLOCK_MONOTONIC_RAW."""

    def __init__(self, memory: RankMemory, sampler: Sampler, to_ticks: Callable[[Array], Array]) -> None:
        super().__init__(SAMPLES, 0, np.dtype(_IN_REGIONS), _KEPT)
        self.sampler = sampler
        self._memory, self._to_ticks = memory, to_ticks
        self._thread = memory.threads()[0]
        self._mappings = Mappings(memory.pid)
        self._waiting = np.zeros(0, SAMPLE)
        self._placed: list[tuple[Array, Array]] = []
        self._events = self._bursts = self._python = 0  # how many there were at the last drain
        self._period = 0.0  # nanoseconds of CPU time between the samples that are still unread

    def run_at(self, rate: float) -> None:
        """Starts the sampler, or changes its rate.

        The kernel stamps each sample with the period that the event was opened with, whatever has been set
        since. So we weigh the samples ourselves, and read those of the old rate first.
        """
        self.drain()
        self.sampler.run_at(rate)
        self._period = 1e9 / rate

    @property
    def is_due(self) -> bool:
        """Whether samples, or the records that place them, will soon be overwritten."""
        events, bursts = self._thread.events, self._thread.bursts
        return self.sampler.unread > 0 and (
            2 * self.sampler.unread > self.sampler.capacity
            or self._mappings.log.is_half_full
            or 2 * (events.head - self._events) > events.capacity
            or 2 * (bursts.head - self._bursts) > bursts.capacity
        )

    def read(self, since: int, until: int | None = None) -> tuple[int, Array]:
        self.drain()
        return super().read(since, until)

    def take_placed(self) -> tuple[Array, Array]:
        """The SAMPLE records since the last call, and each one's burst, which is all zeros if it has no record."""
        self.drain()
        samples, bursts = zip((np.zeros(0, SAMPLE), np.zeros(0, BURST)), *self._placed, strict=True)
        self._placed = []
        return join(list(samples)), join(list(bursts))

    def drain(self) -> None:
        events = self._thread.events
        self._events, self._bursts = events.head, self._thread.bursts.head
        samples = join([self._waiting, self._new()]) if self.sampler.unread else self._waiting
        if not len(samples):
            return
        number = events.search("end", samples["start"])
        ended = int(np.count_nonzero(number < self._events))
        self._waiting = _thinned(samples[ended:])
        if ended:
            self._place(samples[:ended], number[:ended])

    def _new(self) -> Array:
        raw = self.sampler.new_samples()
        module, offset = self._mappings.locate(raw["ip"], raw["time"])
        ticks = self._to_ticks(raw["time"])
        samples = table(SAMPLE, start=ticks, module=module, offset=offset, weight=self._period)
        if self._memory.python.head:
            samples = self._with_python(samples)
        samples["end"] = samples["start"]
        self.texts = self._mappings.texts | self._memory.python.texts
        ours = [key for key in np.unique(module).tolist() if basename(self.texts.get(key, "")) == _RECORDER]
        return np.asarray(samples[samples["module"] != ours[0]] if ours else samples)

    def _with_python(self, samples: Array) -> Array:
        """Python's stack is read a moment after each sample."""
        first, stacks = self._memory.python.read(self._python)
        self._python = first + len(stacks)
        before = np.searchsorted(samples["start"], stacks["start"], "right") - 1
        paired, stacks = samples[before[before >= 0]], stacks[before >= 0]
        paired["read"], paired["python"], paired["line"] = stacks["end"], stacks["function"], stacks["line"]
        return paired

    def _place(self, samples: Array, number: Array) -> None:
        events, bursts, time = self._thread.events, self._thread.bursts, samples["start"]
        (after, whole), (before, has_before) = events.take(number), events.take(number - 1)
        first = number == 0
        known = whole & (time <= after["end"]) & (first | (has_before & (before["end"] < time)))
        samples["previous"], samples["site"] = before["site"] * ~first, after["site"]
        # Those whose calls were overwritten are taken to be like the others.
        samples["weight"] *= len(known) / max(int(known.sum()), 1)
        samples = samples[known & (np.maximum(time, samples["read"]) < after["start"])]
        burst, whole = bursts.take(bursts.search("end", samples["start"]))
        burst[~(whole & (burst["start"] <= samples["start"]))] = 0
        samples["serial"] = self._are_serial(samples["start"])
        self._placed.append((samples, burst))
        self.append(table(np.dtype(_IN_REGIONS), **{name: samples[name] for name, _ in _IN_REGIONS}))

    def _are_serial(self, time: Array) -> Array:
        """Whether each is known to lie outside the parallel regions of a rank that has some."""
        ranges = self._memory.teams.ranges
        if not ranges.head:
            return np.zeros(len(time), bool)
        number = ranges.search("end", time)
        (after, whole), (_, has_before) = ranges.take(number), ranges.take(number - 1)
        return np.asarray((has_before | (number == 0)) & (~whole | (time < after["start"])))


def _thinned(samples: Array) -> Array:
    if len(samples) <= _MOST_WAITING:
        return samples
    pairs = samples[: len(samples) // 2 * 2].reshape(-1, 2)
    weights = pairs["weight"].sum(axis=1)
    second = np.random.default_rng(0).random(len(pairs)) * weights < pairs["weight"][:, 1]
    kept = pairs[np.arange(len(pairs)), second.astype(int)]
    kept["weight"] = weights
    return np.asarray(kept)
