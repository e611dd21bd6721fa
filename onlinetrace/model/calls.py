"""What each function means, from calls.txt. The recorder's generator reads the table through this file too."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, cast, get_args

Role = Literal[
    "send",
    "receive",
    "exchange",  # sends and receives
    "probe",
    "start",  # of persistent requests
    "wait",  # or tests
    "collective",
    "communicator",  # makes or frees one
    "one_sided",  # moves data through a window
    "window",  # makes, frees or synchronises one
    "io",
    "lifecycle",
    "other",
]
# Who needs whom in a collective; which end of the run a lifecycle call is; which step of an epoch a window call is.
Pattern = Literal[
    "",
    "barrier",
    "from_root",
    "to_root",
    "all_to_all",
    "scan",
    "neighbours",
    "begin",
    "end",
    "post",
    "start",
    "complete",
    "wait",
    "unlock",
]
_MARKS = {"nonblocking", "synchronous", "buffered", "poll", "any", "gathers", "splits", "varying"}
STATE = "the state "  # begins the name of an imported stretch that is neither computing nor a function's call


class CallInfo(NamedTuple):
    """The defaults are those of a function that we do not know."""

    family: str = ""
    role: Role = "other"
    pattern: Pattern = ""
    operation: str = ""  # the name of its line: `Bcast` for MPI_Bcast, MPI_Ibcast and MPI_Bcast_init
    blocking: bool = False
    persistent: bool = False  # makes a request for MPI_Start
    synchronous: bool = False  # a send that ends only once its receive has begun
    buffered: bool = False  # a send that never needs its receiver
    poll: bool = False  # can fail to find what it looks for, so its count tells of waiting, not of work
    waits_for_any: bool = False  # one of several requests is enough
    gathers: bool = False  # a collective whose bytes are one rank's piece of the result
    splits: bool = False  # a collective whose bytes are a piece for each rank
    varying: bool = False  # a collective with a size for each rank, which can be zero


class Form(NamedTuple):
    """One form of one line of the table. All but `info` is for the generator."""

    name: str
    info: CallInfo
    marks: list[str]
    parameters: list[str]
    behaviour: str
    payload: str
    quick: str


def call_info(name: str) -> CallInfo:
    """By the name that a trace stores, such as `MPI_Isend`."""
    if name.startswith(STATE):
        return CallInfo(family="state", role="io" if name == f"{STATE}I/O" else "other")
    return _by_name().get(name, CallInfo())


@cache
def poll_names() -> frozenset[str]:
    return frozenset(name for name, info in _by_name().items() if info.poll)


def forms() -> Iterator[Form]:
    """The table, with every line's immediate and persistent forms spelt out."""
    for line in Path(__file__).with_name("calls.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        head, meaning, listed, behaviour, payload, quick = [*map(str.strip, line.split("|")), "", ""][:6]
        (name, *marks), parameters = head.split(), listed.split()
        info = _meaning(name, meaning)
        spelt = {name: parameters}
        if "+i" in marks:
            spelt["I" + name.lower()] = [*parameters, "request"]
        if "+init" in marks:
            spelt[name + "_init"] = [*parameters, *(["_"] if info.role == "collective" else []), "request"]
        for form, form_parameters in spelt.items():
            if "request" in form_parameters:
                info = info._replace(blocking=False, persistent=form.endswith("_init"))
            yield Form(form, info, marks, form_parameters, behaviour, payload, quick)


def _meaning(name: str, text: str) -> CallInfo:
    role, *words = text.split()
    pattern = words.pop(0) if words and words[0] in get_args(Pattern) else ""
    if role not in get_args(Role) or not _MARKS.issuperset(words):
        raise ValueError(f"calls.txt: the meaning of {name} has an unknown word: {text}")
    return CallInfo(
        family="mpi",
        role=cast(Role, role),
        pattern=cast(Pattern, pattern),
        operation=name,
        blocking="nonblocking" not in words and "poll" not in words,
        synchronous="synchronous" in words,
        buffered="buffered" in words,
        poll="poll" in words,
        waits_for_any="any" in words,
        gathers="gathers" in words,
        splits="splits" in words,
        varying="varying" in words,
    )


@cache
def _by_name() -> dict[str, CallInfo]:
    return {form.name if "alone" in form.marks else f"MPI_{form.name}": form.info for form in forms()}
