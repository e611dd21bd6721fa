"""How a program reaches MPI: through which library, and from which of its modules."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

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
            elf = ELFFile(file)
            for name in (".symtab", ".dynsym"):
                table = elf.get_section_by_name(name)
                if isinstance(table, SymbolTableSection) and b"PMPI_Init\0" in table.stringtable.data():
                    symbols = table.get_symbol_by_name("PMPI_Init") or []
                    if any(symbol["st_shndx"] != "SHN_UNDEF" for symbol in symbols):
                        return True, b""
            strings = elf.get_section_by_name(".dynstr")
            return False, strings.data() if strings else b""
    except (OSError, ELFError):
        return False, b""
