"""Folded stacks, for flamegraph.pl and speedscope: a line for each stack, with its microseconds of CPU time."""

from collections import Counter
from collections.abc import Iterable

from onlinetrace.model.detail import SampledStack, Samples
from onlinetrace.notify import printable


def folded(samples: Samples, stacks: Iterable[SampledStack]) -> bytes:
    """A semicolon separates frames, and the format has no way to quote one."""
    names = [printable(function.name).replace(";", ":") for function in samples.functions]
    times = Counter[str]()
    for stack in stacks:
        times[";".join(names[function] for function in samples.path(stack))] += round(stack.time * 1e6)
    return "".join(f"{path} {time}\n" for path, time in sorted(times.items()) if time).encode()
