"""Turns `predict --function` into factors for the clusters that hold the function, with its callees."""

import difflib
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from onlinetrace.errors import InputError
from onlinetrace.model.detail import Pair, Samples
from onlinetrace.replay.changes import WhatIf
from onlinetrace.store.folder import RunFolder

_MOST_SUGGESTED = 5
# The C library's names for its own versions of a function, such as `__ieee754_pow_fma`.
_LIBRARY_VERSION = re.compile(
    r"__(?:GI_+)?(?:libc_|ieee754_)?(\w+?)(?:_(?:fma|avx|evex|sse|ssse|erms|finite|sve|simd)\w*)?"
)


@dataclass
class _Work:
    """Sampled seconds in some bursts, and those that the change saves."""

    main: float = 0
    main_saved: float = 0
    main_waiting: float = 0  # for its team, and not saved
    other: float = 0  # of the threads beside the main one, without their waiting
    other_saved: float = 0

    def shortening(self, on_cpu: float, team: int) -> tuple[float, float]:
        """The seconds that the bursts lose, and those that they had. Other threads count as far as they are waited for.

        `on_cpu` is the time in which the main thread ran, or others ran in its place.
        """
        in_its_place = min(max(on_cpu - self.main, 0), self.other)
        if team > 1:
            beyond = self.other_saved / (team - 1) - self.main_saved
        else:
            beyond = self.other_saved * in_its_place / max(self.other, 1e-9)
        return self.main_saved + min(
            max(beyond, 0), self.main_waiting + in_its_place
        ), self.main + in_its_place


def with_faster_functions(folder: RunFolder, change: WhatIf, factors: Mapping[str, float]) -> WhatIf:
    """Each burst shrinks by the function's share of its cluster's samples, in the part that is on the CPU."""
    measured, samples = folder.report, folder.detail.samples
    if not samples or not samples.stacks:
        raise InputError(
            f"{folder.path} has no samples, so no function is known. Use --cluster, or run again with sampling on."
        )
    known = {cluster.id: cluster for cluster in measured.clusters}
    team = measured.openmp.threads if measured.openmp else 1
    clusters, unclustered = dict(change.clusters), dict[Pair, float]()
    in_bursts = {edge.pair: edge.burst_time for edge in folder.detail.edges}
    for (pair, number), work in _work(samples, _named(samples, factors, folder)).items():
        cluster = known.get(number)
        on_cpu = 1 - min(cluster.off_cpu or 0, 1) if cluster else 0
        time = cluster.share * (measured.compute_time or 0) if cluster else 0
        saved, whole = work.shortening(time * on_cpu, team)
        if saved and cluster:
            clusters[number] = clusters.get(number, 1) / (1 - on_cpu * saved / whole)
        elif saved:
            unclustered[pair] = min(unclustered.get(pair, 0.0) + saved, in_bursts.get(pair, math.inf))
    return replace(change, clusters=clusters, unclustered=unclustered)


def _work(samples: Samples, factors: list[tuple[set[int], float]]) -> dict[tuple[Pair, int], _Work]:
    """By pair of sites and cluster. Time within two of the functions is shortened by both."""
    work = defaultdict[tuple[Pair, int], _Work](_Work)
    for stack in samples.stacks:
        if stack.place is not None:
            place, path = samples.places[stack.place], samples.path(stack)
            left = stack.time / math.prod(factor for named, factor in factors if not named.isdisjoint(path))
            sums, is_waiting = (
                work[(place.previous, place.site), place.cluster],
                samples.functions[path[-1]].is_waiting,
            )
            if stack.thread == "main":
                sums.main += stack.time
                sums.main_saved += stack.time - left
                sums.main_waiting += left * is_waiting
            elif not is_waiting:
                sums.other += stack.time
                sums.other_saved += stack.time - left
    return work


def _named(samples: Samples, factors: Mapping[str, float], folder: RunFolder) -> list[tuple[set[int], float]]:
    names, named = [function.name for function in samples.functions], list[tuple[set[int], float]]()
    for name, factor in factors.items():
        if not (matches := _matching(name, names)):
            raise InputError(
                f"{folder.path} has no samples of a function {name[:200]}. {_hint(name, names, folder)}"
            )
        indices = {index for index, known in enumerate(names) if known in matches}
        if any(indices & earlier for earlier, _ in named):
            raise InputError(f"--function names {min(matches, key=len)} twice. Give it once.")
        named.append((indices, factor))
    return named


def _matching(name: str, names: list[str]) -> set[str]:
    """By its whole name, or its innermost scopes. Letter case counts only where it tells two apart."""
    name = name.removesuffix("()") if not name.endswith("operator()") else name
    plain = name.removeprefix("std::")
    versions = {
        known for known in names if (match := _LIBRARY_VERSION.fullmatch(known)) and match[1] == plain
    }
    if exact := {name, plain}.intersection(names) | versions:
        return exact
    wanted = name.lower()
    endings = (f"::{wanted}", f".{wanted}")
    matches = {
        known for known in names if known.lower() in (wanted, f"{wanted}_") or known.lower().endswith(endings)
    }
    if len(matches) > 1:
        raise InputError(
            f"{name} could be {' or '.join(sorted(matches)[:_MOST_SUGGESTED])}. Give its whole name."
        )
    return matches


def _hint(name: str, names: list[str], folder: RunFolder) -> str:
    if near := difflib.get_close_matches(name, dict.fromkeys(names), _MOST_SUGGESTED):
        return f"Did you mean {' or '.join(near)}?"
    largest = (function.name for function in folder.report.functions[:_MOST_SUGGESTED])
    return f"The largest are: {', '.join(largest)}."
