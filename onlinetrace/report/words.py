"""Figures as words. What is not known is a dash, never 0."""

import os
import re
import shlex
from difflib import SequenceMatcher
from typing import Protocol, TypeVar

from onlinetrace.model.work import FunctionName
from onlinetrace.units import format_size, format_time, several

UNKNOWN = "-"
_TINY_SHARE = 0.005
_WORDS_BEFORE = 2  # enough for `-var NAME`
_OUTER_SCOPES = re.compile(r"(?<![\w:])(?:\w+::)+(?=\w+::[\w~])")
_SAME_SCOPE = re.compile(r"\b((\w+::)\w+ to )\2")


class _HasShare(Protocol):
    @property
    def share(self) -> float | None: ...


Part = TypeVar("Part", bound=_HasShare)


def percent(fraction: float | None) -> str:
    if fraction is None:
        return UNKNOWN
    return "<0.1%" if 0 < fraction < 0.0005 else f"{fraction:.1%}"


def percent_of(part: float | None, whole: float | None) -> str:
    return percent(part / whole if part is not None and whole else None)


def points(fraction: float | None) -> str:
    return UNKNOWN if fraction is None else f"{100 * fraction:.2f} points"


def number(value: float | None, digits: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{digits}f}"


def seconds(value: float | None) -> str:
    return UNKNOWN if value is None else format_time(value)


def size(value: float | None) -> str:
    return UNKNOWN if value is None else format_size(value)


def span(start: float, end: float) -> str:
    """Two moments of the run, with enough digits to tell them apart. A rank may begin just before 0."""
    digits = next((n for n in range(1, 6) if end - start >= 2 * 10.0**-n), 6)
    return f"{max(start, 0):.{digits}f}-{end:.{digits}f} s"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def told_apart(commands: list[str], most: int) -> list[str]:
    """Long commands lose the words that they all have, but for the program and what precedes a difference."""
    if all(len(command) <= most for command in commands):
        return commands
    split = [command.split(" ") for command in commands]
    shown = []
    for command in split:
        matchers = [
            SequenceMatcher(None, command, other, autojunk=False) for other in split if other != command
        ]
        changes = [
            range(start - _WORDS_BEFORE, end)
            for matcher in matchers
            for change, start, end, *_ in matcher.get_opcodes()
            if change != "equal"
        ]
        kept = {0}.union(*changes)
        marked = [word if place in kept else "…" for place, word in enumerate(command)]
        short = re.sub("…( …)+", "…", " ".join(marked))
        shown.append(short if changes else clipped(" ".join(command), most))
    return shown


def shell_path(path: str | os.PathLike[str]) -> str:
    """A path that can be pasted into a command."""
    text = os.fspath(path)
    return shlex.quote(f"./{text}" if text.startswith("-") else text)


def code(place: str | list[str] | None) -> str:
    """A place in the code or a list of ranks, short enough for a table. A cluster's list adds its callers."""
    first, *callers = place if isinstance(place, list) and place else [place or ""]
    return (
        clipped(short_names(" ".join([str(first), *(f"({caller})" for caller in callers)])), 120) or UNKNOWN
    )


def where(function: FunctionName) -> str:
    """Such as `md.c:18`, or else its module."""
    if function.file and function.line:
        return f"{function.file.rpartition('/')[2]}:{function.line}"
    return function.module or ""


def call_at(call: str | None, place: str | None) -> str:
    return code(" at ".join(filter(None, [call, place])))


def short_names(text: str) -> str:
    """C++ names with their innermost scope only: `a::B::f to a::B::g` becomes `B::f to g`."""
    return _SAME_SCOPE.sub(r"\1", _OUTER_SCOPES.sub("", text))


def largest(parts: list[Part], least: int, most: int) -> list[Part]:
    """The first of parts that are in order of `share`. Past `least` of them, tiny ones are left out."""
    return parts[:least] + [part for part in parts[least:most] if (part.share or 0) >= _TINY_SHARE]


def shortened_note(shown: int, total: int, noun: str, which: str = "largest") -> list[str]:
    return [f"The {shown} {which} of the {several(total, noun)} in report.json."] if shown < total else []
