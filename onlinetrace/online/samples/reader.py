"""One rank's samples, each placed in the burst of the main thread that it fell in."""

import numpy as np

from onlinetrace.arrays import Array, join, mix, table
from onlinetrace.model.records import BURST
from onlinetrace.model.sample_records import Taken
from onlinetrace.model.source import SAMPLES
from onlinetrace.online.samples.sums import NOWHERE, OPEN, SERIAL
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.sources.live.sampler import FRAME, Sampler
from onlinetrace.sources.recording import MemoryStream

_IN_REGIONS = [("start", "i8"), ("end", "i8"), ("module", "u8"), ("offset", "i8"), ("python", "u8")]
# `previous` and `site` are the rank's own numbers, or as in sums.py. A record with a `token` is no sample: it waits to
# learn how an OPEN burst ends.
SAMPLE = np.dtype(
    [
        ("time", "i8"),
        ("weight", "f8"),
        *((name, "i8") for name in ("stack", "flags", "previous", "site", "token")),
    ]
)
_KEPT = 4096  # for regions
_KINDS = Taken.IN_MAIN_THREAD | Taken.IN_MPI


class SampleReader(MemoryStream):
    """As a stream, it has the main thread's samples outside MPI. It adds each new stack's frames to `stacks`."""

    def __init__(self, memory: RankMemory, sampler: Sampler, stacks: dict[int, bytes]) -> None:
        super().__init__(SAMPLES, 0, np.dtype(_IN_REGIONS), _KEPT)
        self.sampler, self.texts = sampler, sampler.texts
        self.held = 0  # samples that have not been taken
        self._memory, self._stacks = memory, stacks
        self._thread = memory.threads()[0]
        self._waiting = np.zeros(0, SAMPLE)  # for the end of a burst or call
        self._placed: list[tuple[Array, Array]] = []
        self._events = self._bursts = 0  # how many there were at the last drain

    @property
    def is_due(self) -> bool:
        """Whether samples, or the records that place them, will soon be overwritten."""
        events, bursts = self._thread.events, self._thread.bursts
        return self.sampler.unread > 0 and (
            self.sampler.is_filling
            or 2 * (events.head - self._events) > events.capacity
            or 2 * (bursts.head - self._bursts) > bursts.capacity
        )

    def read(self, since: int, until: int | None = None) -> tuple[int, Array]:
        self.drain()
        return super().read(since, until)

    def take_samples(self) -> tuple[Array, Array]:
        """The SAMPLE records since the last call, and each one's burst, which is all zeros if it has no record."""
        self.drain()
        unplaced = self._waiting[self._waiting["token"] == 0]
        if len(unplaced):
            token = mix(self._memory.rank, self._events)
            unplaced["previous"], unplaced["site"] = OPEN, token
            self._waiting = table(SAMPLE, time=self._waiting["time"][:1], token=token)
        samples, bursts = zip((unplaced, np.zeros(len(unplaced), BURST)), *self._placed, strict=True)
        self._placed, self.held = [], 0
        return join(list(samples)), join(list(bursts))

    def drain(self) -> None:
        events = self._thread.events
        self._events, self._bursts = events.head, self._thread.bursts.head
        samples = join([self._waiting, self._new()]) if self.sampler.unread else self._waiting
        if not len(samples):
            return
        number = events.search("end", samples["time"])
        has_ended = number < self._events
        self._waiting = samples[~has_ended]
        if has_ended.any():
            self._place(samples[has_ended], number[has_ended])

    def _new(self) -> Array:
        raw, frames = self.sampler.read()
        raw = raw[raw["time"] >= self._memory.init_ticks]
        stored, size = frames.tobytes(), FRAME.itemsize
        for stack, first, depth in zip(
            *(raw[name].tolist() for name in ("stack", "first", "depth")), strict=True
        ):
            if stack not in self._stacks:
                self._stacks[stack] = stored[first * size : (first + depth) * size]
        self._keep_for_regions(
            raw[(raw["flags"] & _KINDS == Taken.IN_MAIN_THREAD) & (raw["depth"] > 0)], frames
        )
        self.held += len(raw)
        return table(SAMPLE, **{name: raw[name] for name in ("time", "weight", "stack", "flags")})

    def _keep_for_regions(self, raw: Array, frames: Array) -> None:
        innermost, python = frames[raw["first"]], self.sampler.keys_of(raw["python"]) * (raw["python"] > 0)
        codes, index = np.unique(innermost["code"], return_inverse=True)
        is_native = np.array(["\0" not in self.texts[code] for code in codes.tolist()], bool)[index]
        places = {"module": innermost["code"] * is_native, "offset": innermost["offset"] * is_native}
        self.append(table(np.dtype(_IN_REGIONS), start=raw["time"], end=raw["time"], python=python, **places))

    def _place(self, samples: Array, number: Array) -> None:
        events, bursts, time = self._thread.events, self._thread.bursts, samples["time"]
        (after, whole), (before, has_before) = events.take(number), events.take(number - 1)
        first = number == 0
        known = whole & (time <= after["end"]) & (first | (has_before & (before["end"] < time)))
        samples["previous"] = np.where(known, (before["site"] * ~first).astype(np.int64), NOWHERE)
        samples["site"] = after["site"] * known
        is_main = samples["flags"] & Taken.IN_MAIN_THREAD > 0
        # A run of failed polls is one call, with the moments between them.
        samples["flags"] |= (is_main & known & (time >= after["start"])) * int(Taken.IN_MPI)
        samples["flags"] |= (is_main & self._are_serial(time)) * SERIAL
        burst, whole = bursts.take(bursts.search("end", time))
        burst[~(whole & (burst["start"] <= time))] = 0
        self._placed.append((samples, burst))

    def _are_serial(self, time: Array) -> Array:
        """Whether each is known to lie outside the parallel regions of a rank that has some."""
        ranges = self._memory.teams.ranges
        if not ranges.head:
            return np.zeros(len(time), bool)
        number = ranges.search("end", time)
        (after, whole), (_, has_before) = ranges.take(number), ranges.take(number - 1)
        return np.asarray((has_before | (number == 0)) & (~whole | (time < after["start"])))
