"""Sizes, times and rates as people type and read them. A bare number is refused: it could mean anything."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal

from onlinetrace.errors import InputError

_PREFIXES = {"": 1} | {
    letter + binary: base**power
    for power, letter in enumerate("kmgtp", start=1)
    for binary, base in (("", 1000), ("i", 1024))
}
_SIZES = {prefix + unit: Decimal(n) for prefix, n in _PREFIXES.items() for unit in ("b", "byte", "bytes")}
_TIMES = {
    name: Decimal(seconds)
    for names, seconds in (
        ("ns nsec nanosecond nanoseconds", "1e-9"),
        ("us μs usec microsecond microseconds", "1e-6"),
        ("ms msec millisecond milliseconds", "1e-3"),
        ("s sec secs second seconds", "1"),
        ("m min mins minute minutes", "60"),
        ("h hr hrs hour hours", "3600"),
        ("d day days", "86400"),
    )
    for name in names.split()
}
_RATES = {f"{unit}/s": n for unit, n in _SIZES.items()} | {
    prefix + unit: Decimal(n) / 8 for prefix, n in _PREFIXES.items() for unit in ("bit/s", "bits/s", "bps")
}
_QUANTITY = re.compile(r"\+?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?)([^0-9]*)")
_LONGEST = 64
_LARGEST = 10**18


def parse_size(text: str) -> int:
    """Bytes in `100MB`, `100 mb` or `1.5GiB`."""
    return int(_parse(text, _SIZES, "size", "200kB, 100MB or 1.5GiB"))


def parse_time(text: str) -> float:
    """Seconds in `20us`, `5s` or `2 min`."""
    return float(_parse(text, _TIMES, "time", "20us, 500ms, 5s or 2min"))


def parse_rate(text: str) -> float:
    """Bytes per second in `10GB/s`, `100Gbit/s` or `100Gbps`."""
    rate = _parse(text, _RATES, "rate", "10GB/s or 100Gbit/s")
    if re.search(r"b\s*/|B[pP][sS]", text):
        raise InputError(f"{text!r} could mean bits or bytes. Write it like 10GB/s or 100Gbit/s.")
    return float(rate)


def _parse(text: str, units: Mapping[str, Decimal], kind: str, examples: str) -> Decimal:
    fix = f"Write it like {examples}."
    if len(text) > _LONGEST:
        raise InputError(f"{text[:20]!r}… is too long to be a {kind}. {fix}")
    match = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", text).strip("\ufeff").strip().lower())
    if not match:
        raise InputError(f"{text!r} is not a {kind}. {fix}")
    unit = "".join(match[2].split())
    if not unit:
        raise InputError(f"{text!r} needs a unit. {fix}")
    if unit not in units:
        raise InputError(f"{text!r} has no unit of {kind} that is known. {fix}")
    value = Decimal(match[1]) * units[unit]
    if value > _LARGEST:
        raise InputError(f"{text!r} is too large a {kind}. {fix}")
    return value


def format_size(size: float) -> str:
    """Three figures and a decimal unit: `187 kB`."""
    return _format(size, (("B", 1), ("kB", 1e3), ("MB", 1e6), ("GB", 1e9), ("TB", 1e12), ("PB", 1e15)))


def format_time(seconds: float) -> str:
    """Three figures and a unit: `20 µs`, `4.31 s`, `25 min`."""
    if seconds == 0:
        return "0 s"
    if abs(seconds) >= 600:
        return _format(seconds, (("h", 3600),) if abs(seconds) >= 3 * 3600 else (("min", 60),))
    return _format(seconds, (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3), ("s", 1)))


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _format(value: float, units: tuple[tuple[str, float], ...]) -> str:
    name, factor = next((unit for unit in units if abs(value) / unit[1] < 999.5), units[-1])
    return f"{float(f'{value / factor:.3g}'):g} {name}"
