"""Tells from a function's sampled instructions whether it computes on several numbers at once."""

import re
from functools import lru_cache
from heapq import nlargest
from operator import itemgetter

from onlinetrace.symbols.instructions import instructions
from onlinetrace.symbols.module import Module

_LONGEST_INSTRUCTION = 15
_MOST_DECODED = 300  # addresses of a function
# Floating-point arithmetic. The first group matches if it is packed.
_ARITHMETIC = {
    "EM_X86_64": re.compile(
        r"v?(?:add|sub|addsub|hadd|mul|div|sqrt|min|max|(?:rcp|rsqrt)(?:14)?|fn?m(?:add|sub)\w*?\d*)(?:(p)|s)[sdh] .*"
    ),
    "EM_AARCH64": re.compile(
        r"f(?:n?m(?:ul|la|ls|add|sub|ad|sb)|add|sub|div|sqrt|min|max)\w* (?:([vz])|[dsh])\d.*"
    ),
}


def packed_share(module: Module, times: dict[int, float], least_part: float) -> float | None:
    """`times` are by address. None unless arithmetic has `least_part` of them."""
    by_kind = {True: 0.0, False: 0.0, None: 0.0}
    for address, time in nlargest(_MOST_DECODED, times.items(), key=itemgetter(1)):
        by_kind[_is_packed(module, address)] += time
    arithmetic = by_kind[True] + by_kind[False]
    return (
        by_kind[True] / arithmetic if arithmetic and arithmetic >= least_part * sum(times.values()) else None
    )


@lru_cache(maxsize=1 << 14)
def _is_packed(module: Module, address: int) -> bool | None:
    """None for an instruction that is no arithmetic."""
    code = module.code(range(address, address + _LONGEST_INSTRUCTION))
    for _, _, name, operands, *_ in instructions(module.machine, code, address, 1):
        if match := _ARITHMETIC[module.machine].fullmatch(f"{name} {operands}"):
            return bool(match[1])
    return None
