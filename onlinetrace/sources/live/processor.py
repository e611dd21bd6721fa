"""What a counter means on this host's processor."""

from functools import cache
from pathlib import Path


@cache
def memory_counter() -> str | None:
    """Linux maps `cache-misses` to the last level on Intel, but to L2 on AMD Zen and to L1 on Arm."""
    with Path("/proc/cpuinfo").open() as lines:  # the whole file takes a moment on each CPU
        vendor = next((line for line in lines if line.startswith("vendor_id") or not line.strip()), "")
    return "cache-misses" if "GenuineIntel" in vendor else None
