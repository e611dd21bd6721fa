"""How a program reaches MPI: through which library, and from which of its modules."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from onlinetrace.symbols.elf import Elf

_MPI_CALL = re.compile(rb"\0(MPI_[A-Z][a-z]|mpi_[a-z0-9_]+_\0)")


@dataclass
class Linkage:
    mpi: Path | None = None  # the module that holds MPI itself
    callers: list[Path] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # libraries that the loader cannot find


def linkage(program: Path) -> Linkage:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, errors="replace").stdout
    links = Linkage(missing=re.findall(r"(\S+) => not found", listing))
    for module in [program, *map(Path, re.findall(r" => (.+) \(0x", listing))]:
        defines_mpi, names = _dynamic_names(module)
        if defines_mpi:
            links.mpi = links.mpi or module
        elif _MPI_CALL.search(names) and not re.search(rb"PMPI_|pmpi_", names):  # not MPI's own bindings
            links.callers.append(module)
    return links


def _dynamic_names(module: Path) -> tuple[bool, bytes]:
    """Whether the module defines MPI's functions, and the names that it imports or exports."""
    try:
        with module.open("rb") as file:
            elf = Elf(file)
            for symbols, names in filter(None, map(elf.symbols, (".symtab", ".dynsym"))):
                places = [match.start() for match in re.finditer(b"PMPI_Init\0", names)]
                if np.isin(symbols["name"][symbols["section"] > 0], places).any():
                    return True, b""
            return False, elf.data(elf.sections.get(".dynstr"))
    except (OSError, ValueError):
        return False, b""
