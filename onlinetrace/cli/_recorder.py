"""Asks the recorder itself what it would make of a program, in another process, since loading MPI can crash."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from onlinetrace.cli._output import output_of
from onlinetrace.sources.live.library import recorder_path

# As in a rank, the recorder is loaded before MPI.
_ASK = """
import ctypes, sys
recorder = ctypes.CDLL(sys.argv[1])
{load}
recorder.onlinetrace_foretell(sys.argv[2].encode())
"""
_LOAD_LIBRARIES = "for path in sys.argv[3:]: ctypes.CDLL(path, ctypes.RTLD_GLOBAL)"
_LOAD_MPI4PY = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI"


class Foretold(NamedTuple):
    mpi: str  # what it calls itself
    known: bool
    python_lines: bool
    samples: bool
    counters: list[str]  # those that count together


def working_counters(wanted: Sequence[str]) -> list[str]:
    told = _ask((sys.executable, "-I"), "", counters=wanted)
    return told.counters if told else []


def can_sample() -> bool:
    told = _ask((sys.executable, "-I"), "")
    return bool(told and told.samples)


def linked_mpi(program: Path) -> Foretold | None:
    """None if the libraries do not load."""
    libraries = re.findall(r"(?m)(?:^\s*| => )(/.+) \(0x", output_of("ldd", program))
    # ldd has listed what is preloaded, which must come after the recorder too.
    python = ("env", "-u", "LD_PRELOAD", sys.executable, "-I")
    return _ask(python, _LOAD_LIBRARIES, *filter(_offers_mpi, libraries))


def mpi4py_mpi(python: Path) -> Foretold | None:
    """None if mpi4py cannot be imported."""
    return _ask((python,), _LOAD_MPI4PY)


def _offers_mpi(library: str) -> bool:
    from onlinetrace.symbols.elf import Elf

    with open(library, "rb") as file:
        elf = Elf(file)
        return bool(re.search(rb"PMPI_(Init|Get_library_version)\0", elf.data(elf.sections.get(".dynstr"))))


def _ask(
    python: tuple[str | Path, ...], load: str, *libraries: str, counters: Sequence[str] = ()
) -> Foretold | None:
    said = output_of(*python, "-c", _ASK.format(load=load), recorder_path(), ",".join(counters), *libraries)
    if not (mpi := re.search(r"(?m)^(un)?known ?(.*)", said)):
        return None
    return Foretold(
        mpi[2],
        not mpi[1],
        "no-python-lines" not in said,
        "no-sampling" not in said,
        re.findall(r"(?m)^counts (.+)", said),
    )
