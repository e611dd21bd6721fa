"""Tells from a function's instructions whether it was compiled without optimisation. No debug information is needed.

Such code keeps every variable in its stack frame, and loads it anew for each statement. So it uses the frame all
the time, and carries next to nothing in registers from one block of instructions to the next. Optimised code may
also use its frame a lot, but only beside the registers.
"""

import re
from functools import lru_cache

from onlinetrace.symbols.instructions import Instruction, instructions
from onlinetrace.symbols.module import Module

_MOST_BYTES = 1500  # of a function's start, which are enough to tell
_PROLOGUE = 6  # instructions
_LEAST_IN_FRAME = 0.1  # of the instructions
_MOST_BLOCKS_CARRYING = 0.25  # a conditional expression carries its value
# gfortran carries the bounds of loops and arrays. It shows itself by making a number of a comparison, to test that.
_MOST_INSTRUCTIONS_CARRYING, _IDLE_TEST = 0.25, re.compile(r"cmp set\w+ movzx test j")
_FRAME = re.compile(r"\[(rbp|sp|x29|fp)\b")
_JUMP = re.compile(r"j\w+|b|b\.\w+|[ct]bn?z")
_NOT_VALUES = {"bp", "sp", "ip", "flags", "29", "30", "fp", "lr", "nzcv", "zr", "fs", "fpcr", "fpsw", "mxcsr"}
# These write a register whatever it held, although they name it as an input.
_OVERWRITES = re.compile(r"v?(p?xor|cvt|movs[sd]|mov[dq])\w*|nop|push|pop|stp|ldp")
_X86_NAMES = re.compile(r"[re]?([a-d])[xlh]|[re]?(si|di|bp|sp|ip|flags)l?|(r\d+)[dwb]?|[xyz](mm\d+)")


@lru_cache(maxsize=1 << 12)
def is_unoptimised(module: Module, addresses: range) -> bool:
    code = module.code(addresses[:_MOST_BYTES])

    def decoded(most: int) -> list[tuple[str, str]]:
        return [(row.name, row.operands) for row in instructions(module.machine, code, addresses.start, most)]

    if module.machine == "EM_X86_64" and ("mov", "rbp, rsp") not in decoded(_PROLOGUE):
        return False
    if not (plain := decoded(_MOST_BYTES)):
        return False
    if sum(bool(_FRAME.search(operands)) for _, operands in plain) < _LEAST_IN_FRAME * len(plain):
        return False
    detailed = instructions(module.machine, code, addresses.start, with_registers=True)
    carrying = _blocks_carrying(detailed, module.machine)
    if sum(map(bool, carrying)) > _MOST_BLOCKS_CARRYING * len(carrying):
        has_idle_test = _IDLE_TEST.search(" ".join(name for name, _ in plain))
        return bool(has_idle_test) and sum(carrying) <= _MOST_INSTRUCTIONS_CARRYING * len(plain)
    return len(carrying) > 1 or _reloads(plain)


def _reloads(plain: list[tuple[str, str]]) -> bool:
    """Whether it loads from its frame what it has just stored there. So a function without a loop shows it too."""
    stored = set[str]()
    for name, operands in plain:
        if slot := re.search(r"\[(rbp|sp|x29|fp)\b[^]]*]", operands):
            if name.startswith("st") or "]," in operands:
                stored.add(slot[0])
            elif slot[0] in stored and name != "lea":
                return True
        elif name in ("call", "bl"):
            stored.clear()
    return False


def _blocks_carrying(decoded: list[Instruction], machine: str) -> list[int]:
    """For each block but the first, how many of its instructions read a register that an earlier block has set."""
    jumps = [instruction for instruction in decoded if _JUMP.fullmatch(instruction.name)]
    starts = {jump.address + jump.size for jump in jumps}
    starts |= {int(target, 16) for jump in jumps for target in re.findall(r"0x\w+$", jump.operands)}
    carrying, written = list[int](), set[str]()
    for instruction in decoded:
        if instruction.address in starts:
            carrying.append(0)
            written = set(_NOT_VALUES)
        reads, writes = (
            {_whole(register, machine) for register in registers}
            for registers in (instruction.reads, instruction.writes)
        )
        if _OVERWRITES.fullmatch(instruction.name):
            reads -= writes
        if carrying and reads - written:
            carrying[-1] += 1
        written |= writes | (
            {"a", "d", "mm0", "mm1", "0", "1"} if instruction.name in ("call", "bl") else set()
        )
    return carrying


def _whole(register: str, machine: str) -> str:
    """One name for all parts of a register."""
    if machine != "EM_X86_64":
        return re.sub(r"^[wxbhsdqv](?=\d|zr|sp)", "", register)
    match = _X86_NAMES.fullmatch(register)
    return match[match.lastindex or 0] if match else register
