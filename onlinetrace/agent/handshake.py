"""What onlinetrace-run sends, and the three answers. launcher/run/handshake.c is the other end.

Both are strings that each end in a zero byte. An answer is a verdict with a number, text for
onlinetrace-run to print, and then variables for it to set.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

SHARED_VARIABLES = (
    *("PATH", "LD_PRELOAD", "LD_LIBRARY_PATH", "ASAN_OPTIONS"),
    *("OPENCL_LAYERS", "CUDA_INJECTION64_PATH", "NCCL_PROFILER_PLUGIN"),
)
TRY_AGAIN = b"R"


@dataclass(frozen=True)
class Handshake:
    waits_since: int  # nanoseconds on the monotonic clock; 0 if it has gone ahead with the default answer
    key: str
    rank: int
    size: int | None  # None where the launcher does not tell
    local_size: int | None  # on this host, at most
    cwd: str
    environment: Mapping[str, str]
    words: tuple[str, ...]

    @classmethod
    def decode(cls, body: bytes) -> Self:
        """Raises ValueError if it is malformed."""
        waits_since, key, rank, size, local_size, cwd, *rest = os.fsdecode(body).split("\0")[:-1]
        if not re.fullmatch(r"[0-9a-f]{16}", key) or len(rest) < len(SHARED_VARIABLES):
            raise ValueError("not a handshake")
        # Slurm gives all hosts' counts, such as "4(x2),3".
        counts = [int(count) for count in re.findall(r"(?:^|,)([0-9]+)", local_size)]
        return cls(
            waits_since=int(waits_since),
            key=key,
            rank=int(rank),
            size=int(size) if size else None,
            local_size=max(counts, default=None),
            cwd=cwd,
            environment=dict(zip(SHARED_VARIABLES, rest, strict=False)),
            words=tuple(rest[len(SHARED_VARIABLES) :]),
        )


def go_ahead(own_words: int, variables: Mapping[str, str], text: str = "") -> bytes:
    """Set the variables, and run what follows the first `own_words` arguments."""
    return _encode(f"G{own_words + 1}", text, *(f"{name}={value}" for name, value in variables.items()))


def stop(status: int, text: str = "") -> bytes:
    """Exit without running anything. The text goes to standard output if the status is 0."""
    return _encode(f"X{status}", text)


def _encode(verdict: str, text: str, *variables: str) -> bytes:
    return os.fsencode("\0".join([verdict, text[:8000], *variables, ""]))
