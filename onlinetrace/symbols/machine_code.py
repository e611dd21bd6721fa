"""Tells from its instructions whether a function does more than pass one call on."""

from collections.abc import Callable
from typing import NamedTuple

from onlinetrace.symbols.instructions import instructions
from onlinetrace.symbols.module import Module

_CALLS = {"call", "bl", "blr", "blraa"}
_JUMPS = {"jmp", "b", "br", "braa"}
_BRANCHES = ("j", "b.", "cbz", "cbnz", "tbz", "tbnz")  # how the conditional ones begin
_RETURNS = ("ret",)
_STOPS = {"ud2", "hlt", "brk", "udf"}
_EXIT = -1


class _Call(NamedTuple):
    end: int
    is_own: bool  # it goes straight to another function of this module


class Flow:
    """A function's control flow. It is empty if the code cannot be read."""

    def __init__(self, module: Module, addresses: range) -> None:
        self._entry = addresses.start
        self._next: dict[int, list[int]] = {}
        self._calls: dict[int, _Call] = {}
        for at, size, words, operands, *_ in instructions(
            module.machine, module.code(addresses), self._entry
        ):
            name, after = words.rpartition(" ")[2], [at + size]
            if name in _CALLS:
                self._calls[at] = _Call(at + size, _target(operands) in module.text)
            elif name in _JUMPS and _target(operands) not in addresses:
                self._calls[at], after = _Call(at + size, _target(operands) in module.text), [_EXIT]
            elif name in _JUMPS or name.startswith(_BRANCHES):
                after = [_target(operands), *([] if name in _JUMPS else after)]
            elif name.startswith(_RETURNS) or name in _STOPS:
                after = [] if name in _STOPS else [_EXIT]
            self._next[at] = after
        self._reached, self._loops = self._search()

    def only_calls(self, address: int, counts: Callable[[int], bool]) -> bool:
        """Whether the instructions that `counts` hold no loop, and no call besides the one at this address.

        Calls to other modules that it can do without, as of `abort` after an error, do not matter.
        """
        calls = {at: call for at, call in self._calls.items() if at in self._reached}
        passed = next((at for at, call in calls.items() if at <= address < call.end), None)
        if passed is None or any(map(counts, self._loops)):
            return False
        others = {at: call for at, call in calls.items() if at != passed and counts(at)}
        if any(call.is_own for call in others.values()):
            return False
        # A function whose own loop never ends has no exit.
        ends = self._leads(passed, _EXIT, others) or not self._leads(passed, _EXIT, {})
        return ends and self._leads(self._entry, passed, others)

    def _leads(self, start: int, goal: int, avoided: dict[int, _Call]) -> bool:
        seen, left = {start}, [start]
        while left and goal not in seen:
            if (at := left.pop()) not in avoided:
                new = [step for step in self._next.get(at, ()) if step not in seen]
                seen.update(new)
                left += new
        return goal in seen

    def _search(self) -> tuple[set[int], list[int]]:
        """What can be reached, and the instructions that close a loop."""
        reached, on_path, loops = {self._entry}, {self._entry}, []
        path = [(self._entry, iter(self._next.get(self._entry, ())))]
        while path:
            at, following = path[-1]
            if (step := next(following, None)) is None:
                on_path.remove(path.pop()[0])
            elif step in on_path:
                loops.append(at)
            elif step not in reached:
                reached.add(step)
                on_path.add(step)
                path.append((step, iter(self._next.get(step, ()))))
        return reached, loops


def _target(operands: str) -> int:
    """0 for one that is not in the instruction."""
    last = operands.rpartition(", ")[2].removeprefix("#")
    return int(last, 16) if last.startswith("0x") else 0
