"""The first line of a .prv file, and the names in its .pcf."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from onlinetrace.errors import InputError
from onlinetrace.model import extrae
from onlinetrace.sources.imports.files import blocks
from onlinetrace.sources.imports.trace import LONGEST, check_threads

_HEADER = re.compile(
    r"#Paraver *\([^)]*\):(\d{1,19})(?:_([num]s))?:\d+(?:\([\d,]*\))?:\d+:([^\r]*)", re.ASCII | re.IGNORECASE
)
_TASKS = re.compile(r"\d+\(((?:\d{1,9}:\d+,?)+)\)", re.ASCII)
_UNITS = {"ns": 1, "us": 1000, "ms": 1_000_000}
_LARGEST_NAMES = 200_000_000


class Header(NamedTuple):
    duration: int  # nanoseconds
    unit: int
    programs: list[list[int]]  # the threads of each one's tasks


class Names(NamedTuple):
    states: dict[int, str]
    types: dict[int, str]
    values: dict[int, dict[int, str]]  # by type


def parse_header(path: Path, line: bytes) -> Header:
    match = _HEADER.fullmatch(line.decode(errors="replace").strip())
    programs = [
        [int(task.partition(":")[0]) for task in tasks.split(",") if task]
        for tasks in _TASKS.findall(match[3] if match else "")
    ]
    if not match or not programs or not all(map(all, programs)):
        raise InputError(
            f"{path}, line 1: this is not Paraver's header, with a duration and tasks. Merge the trace again."
        )
    check_threads(str(path), sum(map(sum, programs)))
    unit = _UNITS[(match[2] or "us").lower()]
    if int(match[1]) * unit >= LONGEST:
        raise InputError(f"{path} lasts over {LONGEST // 3600e9:.0f} hours. Cut it with Paraver first.")
    return Header(int(match[1]) * unit, unit, programs)


def stem_of(trace: Path) -> str:
    return re.sub(r"(\.prv)?(\.gz)?$", "", trace.name, count=1, flags=re.IGNORECASE)


def program_name(names: Names) -> str | None:
    """The module that most of the callers' lines are in."""
    matches = (re.search(r", ([^,()]+)\)\]?$", line) for line in names.values[extrae.CALLER_LINE].values())
    modules = Counter(match[1] for match in matches if match)
    return max(modules, key=modules.__getitem__, default=None)


def read_names(trace: Path) -> Names | None:
    """None if no .pcf lies beside it."""
    beside = (trace.with_name(stem_of(trace) + ending) for ending in (".pcf", ".pcf.gz", ".PCF"))
    if not (path := next(filter(Path.exists, beside), None)):
        return None
    text = bytearray()
    for block in blocks(path):
        text += block
        if len(text) > _LARGEST_NAMES:
            raise InputError(
                f"{path} is over {_LARGEST_NAMES // 10**6} MB. Move it away to import without names."
            )
    names, section = Names({}, {}, defaultdict(dict)), ""
    values: dict[int, str] = {}
    for line in map(str.strip, text.decode(errors="replace").splitlines()):
        if re.fullmatch(r"[A-Z_]+", line):
            section, values = line, values if line == "VALUES" else {}
        elif section == "EVENT_TYPE" and (match := re.fullmatch(r"[0-9]+\s+([0-9]{1,18})\s*(.*)", line)):
            names.types[int(match[1])], names.values[int(match[1])] = match[2], values
        elif section in ("STATES", "VALUES") and (match := re.fullmatch(r"([0-9]{1,18})\s+(.*)", line)):
            (values if section == "VALUES" else names.states)[int(match[1])] = match[2]
    return names
