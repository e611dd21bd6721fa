"""The counters that can be asked for by name. The recorder's table is generated from this file."""

import re

_HARDWARE, _SOFTWARE, _CACHE = 0, 1, 3
_READ_MISS = 1 << 16

# Names as `perf list` has them, with perf_event_open's type and config.
COUNTERS = {
    "cycles": (_HARDWARE, 0),
    "instructions": (_HARDWARE, 1),
    "cache-references": (_HARDWARE, 2),
    "cache-misses": (_HARDWARE, 3),
    "branches": (_HARDWARE, 4),
    "branch-misses": (_HARDWARE, 5),
    "stalled-cycles-frontend": (_HARDWARE, 7),
    "stalled-cycles-backend": (_HARDWARE, 8),
    "ref-cycles": (_HARDWARE, 9),
    "l1-dcache-loads": (_CACHE, 0),
    "l1-dcache-load-misses": (_CACHE, _READ_MISS),
    "llc-loads": (_CACHE, 2),
    "llc-load-misses": (_CACHE, 2 | _READ_MISS),
    "dtlb-load-misses": (_CACHE, 3 | _READ_MISS),
    "cpu-clock": (_SOFTWARE, 0),
    "task-clock": (_SOFTWARE, 1),
    "page-faults": (_SOFTWARE, 2),
    "minor-faults": (_SOFTWARE, 5),
    "major-faults": (_SOFTWARE, 6),
}


def is_counter(name: str) -> bool:
    """Whether the recorder knows this name: one of COUNTERS, or a raw event such as `r01c2`."""
    return name in COUNTERS or re.fullmatch(r"r[0-9a-f]{1,16}", name) is not None
