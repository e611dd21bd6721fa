"""The functions' and lines' shares of the CPU time outside MPI, with their errors."""

import math
from collections.abc import Callable
from heapq import nlargest
from operator import itemgetter

import numpy as np
from msgspec.structs import asdict

from onlinetrace.arrays import Array
from onlinetrace.model.sample_records import Taken
from onlinetrace.model.work import LEAST_FOR_A_CLAIM, MOST_BY_OWN_TIME, Caller, Function, FunctionName, Line
from onlinetrace.online.samples.call_tree import NONE, CallTree

_MOST_OTHERS, _MOST_CALLERS, _MOST_LINES = 40, 5, 20
_LEAST_TOTAL = 0.005  # for a function to be listed for its callees' sake, or as a caller
_LEAST_NATIVE = 0.1  # of a Python function's time
_Z = 1.96  # standard deviations on either side of a 95% interval

Describe = Callable[[int], FunctionName]


class Figures:
    """Of the front-end's rows."""

    def __init__(self, tree: CallTree, rows: Array) -> None:
        self._tree, self._listed = tree, tree.functions.listed
        is_in_mpi = rows["flags"] & Taken.IN_MPI > 0
        calls, self._rows = rows[is_in_mpi], rows[~is_in_mpi]
        self._stacks = tree.stacks[self._rows["stack"]]
        self.time, self._squares = (float(self._rows[name].sum()) for name in ("time", "squares"))
        self.own = self._by_owner("time")
        # Unlike their own time, that of a native function beneath Python is not the Python function's here.
        self.innermost = np.bincount(tree.nodes["function"][self._stacks["node"]], self._rows["time"])
        in_calls = tree.stacks["node"][calls["stack"]], calls["time"] / rows["time"].sum()
        self._in_mpi, self._calls_beneath = tree.totals(*in_calls), tree.with_callees(*in_calls)
        self._in_mpi[tree.stacks["owner"][calls["stack"]]] = 0

    def functions(self, describe: Describe, vector: Callable[[int, float], float | None]) -> list[Function]:
        """`vector` is given a function, and its own samples in user mode."""
        tree, rows, nodes = self._tree, self._rows, self._stacks["node"]
        in_kernel = rows["flags"] & Taken.IN_KERNEL > 0
        totals, total_squares, total_samples = (
            tree.totals(nodes, rows[name]) for name in ("time", "squares", "samples")
        )
        system = tree.totals(nodes, rows["time"] * in_kernel)
        samples, squares = self._by_owner("samples"), self._by_owner("squares")
        user_samples = np.bincount(self._stacks["owner"], rows["samples"] * ~in_kernel, len(self._listed))
        beneath = tree.with_callees(nodes, rows["time"]) * tree.nodes["is_outermost"]
        return [
            Function(
                **asdict(describe(number)),
                share=float(self.own[number]) / self.time,
                error=self.error(self.own[number], squares[number]),
                samples=int(samples[number]),
                native=self._native(number) if self._listed[number].is_python else None,
                total=min(float(totals[number]) / self.time, 1),
                total_error=self.error(totals[number], total_squares[number]),
                own=self._listed[number].is_own,
                callers=self._callers(number, beneath if totals[number] else self._calls_beneath),
                system=min(float(system[number] / totals[number]), 1)
                if total_samples[number] >= LEAST_FOR_A_CLAIM
                else None,
                vector=vector(number, user_samples[number]),
                in_mpi=min(float(self._in_mpi[number]), 1),
            )
            for number in self._chosen(totals)
        ]

    def lines(self) -> list[Line]:
        return [
            Line(
                *line,
                self._listed[number].name,
                min(time / self.time, 1),
                self.error(time, self._tree.line_squares[number, line]),
            )
            for (number, line), time in nlargest(_MOST_LINES, self._tree.lines.items(), key=itemgetter(1))
        ]

    def error(self, time: float, squares: float) -> float:
        whole = self.time**2
        return share_error(min(float(time) / self.time, 1), float(squares) / whole, self._squares / whole)

    def _by_owner(self, field: str) -> Array:
        return np.bincount(self._stacks["owner"], self._rows[field], len(self._listed))

    def _chosen(self, totals: Array) -> list[int]:
        """Those with most time of their own. Then the application's with most beneath them, and what those call."""
        chosen, nodes = largest(self.own, MOST_BY_OWN_TIME), self._tree.nodes
        is_own = np.array([function.is_own for function in self._listed])
        is_called = np.zeros(len(is_own), bool)
        is_called[
            nodes["function"][(nodes["parent"] != NONE) & is_own[nodes["function"][nodes["parent"]]]]
        ] = True
        beneath = np.maximum(totals / self.time, self._in_mpi)
        beneath[chosen] = 0
        beneath[beneath < _LEAST_TOTAL] = 0
        others = largest(beneath * (is_own | is_called), _MOST_OTHERS)
        beneath[others] = 0
        others += largest(beneath, _MOST_OTHERS // 2)
        return sorted([*chosen, *others], key=lambda number: (-self.own[number], -totals[number]))

    def _callers(self, number: int, beneath: Array) -> list[Caller]:
        nodes = np.flatnonzero(self._tree.nodes["function"] == number)
        times = np.bincount(self._tree.nodes["caller"][nodes] + 1, beneath[nodes])
        return [
            Caller(self._listed[caller].name, min(float(times[caller + 1] / times.sum()), 1))
            for caller in largest(times[1:] * (times[1:] > _LEAST_TOTAL * times.sum()), _MOST_CALLERS)
        ]

    def _native(self, number: int) -> str | None:
        """The largest native function beneath a Python function, unless nearly all its time is the interpreter's."""
        owned = self._stacks["owner"] == number
        innermost = self._tree.nodes["function"][self._stacks["node"][owned]]
        times = np.bincount(innermost, self._rows["time"][owned] * (innermost != number))
        is_notable = times.sum() > _LEAST_NATIVE * self.own[number]
        return self._listed[int(times.argmax())].name if is_notable else None


def in_cluster(tree: CallTree, rows: Array, most: int, describe: Describe) -> list[Function]:
    """The application's functions, each with the libraries' code that it calls. `rows` are outside MPI."""
    blamed = tree.stacks["blamed"][rows["stack"]]
    times, samples, squares = (np.bincount(blamed, rows[name]) for name in ("time", "samples", "squares"))
    whole, all_squares = float(times.sum()), float(squares.sum())
    return [
        Function(
            **asdict(describe(number)),
            share=(share := float(times[number]) / whole),
            error=share_error(share, float(squares[number]) / whole**2, all_squares / whole**2),
            samples=int(samples[number]),
            own=tree.functions.listed[number].is_own,
        )
        for number in largest(times, most)
    ]


def largest(times: Array, most: int) -> list[int]:
    order = np.argsort(-times, kind="stable")[:most]
    return list(order[times[order] > 0].tolist())


def share_error(share: float, own_squares: float, all_squares: float) -> float:
    """Half of Agresti and Coull's 95% interval, which is not 0 where every sample agrees.

    The squares are sums over the function's samples and over all, of weights that add up to 1. They give the
    number of equal samples that would be as precise. That is fewer for a function whose own samples are the heavy
    ones. It is not taken to be more for one with light samples, since the heavy ones may have missed it.
    """
    variance = own_squares * (1 - share) ** 2 + (all_squares - own_squares) * share**2
    samples = 1 / max(all_squares, variance / (share * (1 - share)) if 0 < share < 1 else 0)
    count = samples + _Z**2
    centre = (share * samples + _Z**2 / 2) / count
    return _Z * math.sqrt(centre * (1 - centre) / count)
