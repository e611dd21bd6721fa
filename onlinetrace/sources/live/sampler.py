"""A rank's samples, from the memory that its recorder writes them to."""

import mmap
import os
import signal
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, table, text_key
from onlinetrace.files import mapped_path
from onlinetrace.model import sample_records as records
from onlinetrace.sources.live.ring import Ring

# A frame as all ranks have it. `code` is a key of `Sampler.texts`, and `own` says that it is the application's.
FRAME = np.dtype([("code", "i8"), ("offset", "u4"), ("own", "?")])
GENERATED = "[generated code]"


# A process cannot time this. It is that of a virtual machine, where it is dearest; see docs/figures.md.
_INTERRUPT_SECONDS = 15e-6


class LastWords(NamedTuple):
    """Of `sample_records.LAST_WORDS`. `time` is in ticks, and `frames` are FRAME records, the innermost first."""

    time: int
    signal: str | None
    how: records.Ended
    flags: int
    frames: bytes


class Sampler:
    """It takes `fd` over."""

    def __init__(self, fd: int) -> None:
        try:
            self._memory = mmap.mmap(fd, records.SAMPLE_MEMORY.itemsize, prot=mmap.PROT_READ)
        finally:
            os.close(fd)
        shared = self._shared = np.frombuffer(self._memory, records.SAMPLE_MEMORY, 1).reshape(())
        self._samples = Ring(shared["samples"], shared["sample_head"])
        self._frames = Ring(shared["frames"], shared["frame_head"])
        self._next_sample = self._next_frame = 0
        # A module's path; or a Python function's name, file and first line, with zeros between.
        self.texts = {text_key(GENERATED): GENERATED}
        self._codes = table(FRAME, code=[text_key(GENERATED)])
        self._versions: dict[int, int] = {}  # of the first file at each path

    @property
    def unread(self) -> int:
        return self._samples.head - self._next_sample

    @property
    def is_filling(self) -> bool:
        frames = self._frames.head - self._next_frame
        return max(self.unread / records.SAMPLE_CAPACITY, frames / records.FRAME_CAPACITY) > 1 / 4

    @property
    def cost(self) -> int:
        """The ticks that taking samples has taken."""
        return int(self._shared["cost"])

    def seconds_taken(self, tick_length: float) -> float:
        """An estimate, with what the kernel spends on raising the signals."""
        return self.cost * tick_length / 1e9 + self._samples.head * _INTERRUPT_SECONDS

    def keys_of(self, codes: Array) -> Array:
        return np.asarray(self._codes["code"][codes])

    def read(self) -> tuple[Array, Array]:
        """The new samples, and the FRAME records that their `first` now refers to.

        Those that were overwritten are taken to be like the others, which weigh more for them.
        """
        first, samples = self._samples.read(self._next_sample)
        taken, self._next_sample = first + len(samples) - self._next_sample, first + len(samples)
        first_frame, frames = self._frames.read(self._next_frame)
        safe_from = max(first_frame, self._frames.head + records.DEEPEST_SAMPLE - records.FRAME_CAPACITY)
        self._next_frame = int((samples["first"] + samples["depth"]).max(initial=self._next_frame))
        samples = samples[samples["first"] >= safe_from]
        samples["weight"] *= taken / max(len(samples), 1)
        samples["first"] -= first_frame
        return samples[samples["weight"] > 0], self._named(frames)

    def latest(self, count: int = records.SAMPLE_CAPACITY) -> Array:
        """Samples as the recorder wrote them, whether they have been read or not."""
        return self._samples.read(max(self._samples.head - count, 0))[1]

    def frames_of(self, sample: np.void) -> bytes:
        """The FRAME records of one of those; none if they have been overwritten."""
        wanted = int(sample["first"])
        first, frames = self._frames.read(wanted, wanted + int(sample["depth"]))
        is_safe = first == wanted >= self._frames.head + records.DEEPEST_SAMPLE - records.FRAME_CAPACITY
        return self._named(frames).tobytes() if is_safe else b""

    def last_words(self) -> LastWords | None:
        words = self._shared["last_words"].copy()
        sample, number = words["sample"], int(words["signal"])
        if not sample["time"]:
            return None
        frames = self._named(words["frames"][: int(sample["depth"])]).tobytes()
        name = signal.Signals(number).name if number else None
        return LastWords(
            int(sample["time"]), name, records.Ended(int(words["how"])), int(sample["flags"]), frames
        )

    def own_modules(self) -> set[str]:
        """The paths of the application's, as far as they have been seen."""
        self._learn_codes()
        return {self.texts[code] for code in self._codes["code"][self._codes["own"]].tolist()}

    def _named(self, frames: Array) -> Array:
        self._learn_codes()
        named = self._codes.take(frames["code"], mode="clip")
        named["offset"] = frames["offset"]
        return named

    def _learn_codes(self) -> None:
        new = self._shared["codes"][len(self._codes) : int(self._shared["code_count"])].tolist()
        if new:
            rows = [(self._learn(key, version, text), 0, own) for key, version, text, own in new]
            self._codes = np.append(self._codes, np.array(rows, FRAME))

    def _learn(self, key: int, version: int, at: int) -> int:
        """Once a path has held two builds, neither's names would be right for all its samples."""
        at, fields = at + records.SAMPLE_MEMORY.itemsize - records.CODE_TEXT_BYTES, []
        for _ in range(3):
            fields.append(self._memory[at : self._memory.find(b"\0", at)])
            at += len(fields[-1]) + 1
        text = os.fsdecode(b"\0".join(fields)) if fields[0] else mapped_path(fields[1])
        self.texts.setdefault(key, text)
        if version and self._versions.setdefault(key, version) != version:
            self.texts[key] = f"{text} (replaced)"
        return key
