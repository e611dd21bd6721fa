"""The sampled stacks as a tree: a node is a function under one path of callers."""

from collections import defaultdict

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.model.sample_records import Taken
from onlinetrace.online.samples.functions import Functions, Level
from onlinetrace.online.samples.shaping import UNKNOWN_CALLERS, Shape, Shaper
from onlinetrace.sources.live.sampler import FRAME

NONE = -1  # in place of a node or a function
# `caller` is the application's nearest function above it, or else its parent's. `is_outermost` is false within another
# call of the same function, whose total has this time already.
NODE = np.dtype(
    [(name, "i4") for name in ("parent", "function", "depth", "caller")] + [("is_outermost", "?")]
)
# What the rows of the front-end refer to: a node, and the functions that `Shape` names.
STACK = np.dtype([(name, "i4") for name in ("node", "owner", "blamed")] + [("doing", "i1")])

_MOST_NODES = 200_000  # further paths keep only their innermost function
_MOST_REMEMBERED = 50_000  # stacks, which need not be shaped again
_SHAPING = int(Taken.IN_MPI | Taken.WHOLE)


class CallTree:
    def __init__(self, functions: Functions) -> None:
        self.functions = functions
        self.nodes, self.stacks = np.zeros(0, NODE), np.zeros(0, STACK)
        # The seconds at each line of the application, with the libraries' code that it calls: by function and line.
        self.lines, self.line_squares = (
            defaultdict[tuple[int, tuple[str, int]], float](float) for _ in range(2)
        )
        self._shaper = Shaper(functions)
        self._texts: dict[int, str] = {}
        self._nodes: dict[tuple[int, int], int] = {}
        self._stacks: dict[tuple[int, int, int, int], int] = {}
        self._new_nodes: list[tuple[int, int, int, int, bool]] = []
        self._remembered: dict[tuple[int, int], tuple[int, Level, Level]] = {}

    def add(self, rows: Array, stacks: dict[int, bytes], texts: dict[int, str]) -> Array:
        """Returns the index of `self.stacks` for each of a host's rows."""
        self._learn_texts(texts)
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.clear()
        kinds, index = np.unique(
            np.stack([rows["stack"], rows["flags"] & _SHAPING], 1), axis=0, return_inverse=True
        )
        keys: list[tuple[int, int]] = list(map(tuple, kinds.tolist()))
        new = [key for key in keys if key not in self._remembered]
        self.functions.learn(np.frombuffer(b"".join(stacks[stack] for stack, _ in new), FRAME), self._texts)
        known = len(self._stacks)
        for stack, flags in new:
            levels = self.functions.levels(np.frombuffer(stacks[stack], FRAME))
            shape = self._shaper.shape(levels, bool(flags & Taken.IN_MPI), bool(flags & Taken.WHOLE))
            self._remembered[stack, flags] = self._insert(shape), shape.owner, shape.blamed
        self.nodes, self._new_nodes = np.append(self.nodes, np.array(self._new_nodes, NODE)), []
        self.stacks = np.append(self.stacks, np.array(list(self._stacks)[known:], STACK))
        times, squares = (np.bincount(index, rows[name]).tolist() for name in ("time", "squares"))
        for key, time, square in zip(keys, times, squares, strict=True):
            if not key[1] & Taken.IN_MPI:
                self._count(*self._remembered[key][1:], time, square)
        return np.asarray(np.array([self._remembered[key][0] for key in keys], np.int64)[index])

    def with_callees(self, nodes: Array, values: Array) -> Array:
        """For each node, the sum of the values at it and beneath it."""
        sums, depths = np.bincount(nodes, values, len(self.nodes)), self.nodes["depth"]
        order = np.argsort(-depths, kind="stable")
        for level in np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)[:-1]:
            np.add.at(sums, self.nodes["parent"][level], sums[level])
        return sums

    def totals(self, nodes: Array, values: Array) -> Array:
        """The same for each function."""
        sums = self.with_callees(nodes, values) * self.nodes["is_outermost"]
        return np.bincount(self.nodes["function"], sums, len(self.functions.listed))

    def _learn_texts(self, texts: dict[int, str]) -> None:
        for code, text in texts.items():
            if self._texts.setdefault(code, text) < text:  # its file has been replaced
                self._texts[code] = text
                self.functions.forget(code)
                self._remembered.clear()

    def _insert(self, shape: Shape) -> int:
        listed, path = self.functions.listed, [level.function for level in shape.levels]
        node = own_caller = NONE
        for depth, level in enumerate(shape.levels):
            if (node, level.function) not in self._nodes:
                if len(self._nodes) >= _MOST_NODES and depth > 1:
                    cut = [Level(self.functions.number(UNKNOWN_CALLERS)), shape.owner]
                    return self._insert(shape._replace(levels=cut))
                caller = own_caller if own_caller != NONE else path[depth - 1] if depth else NONE
                self._new_nodes.append(
                    (node, level.function, depth, caller, level.function not in path[:depth])
                )
                self._nodes[node, level.function] = len(self._nodes)
                if level.line and not listed[level.function].is_python:
                    listed[level.function].lines[level.line] += 0
                if level.address is not None:
                    listed[level.function].addresses[level.address] += 0
            node = self._nodes[node, level.function]
            own_caller = level.function if listed[level.function].is_own else own_caller
        key = node, shape.owner.function, shape.blamed.function, shape.doing
        return self._stacks.setdefault(key, len(self._stacks))

    def _count(self, owner: Level, blamed: Level, time: float, square: float) -> None:
        listed = self.functions.listed
        if owner.address is not None:
            listed[owner.function].addresses[owner.address] += time
        for level in {owner, blamed}:
            if level.line:
                listed[level.function].lines[level.line] += time
        if blamed.line:
            self.lines[blamed.function, blamed.line] += time
            self.line_squares[blamed.function, blamed.line] += square
