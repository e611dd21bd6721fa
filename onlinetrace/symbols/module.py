"""One program or library: its functions, and its source lines if it has debug information.

pyelftools reads the headers. It is too slow for the rest (docs/figures/launch.md), so NumPy reads the
symbol table and symbolic reads DWARF.
"""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile

from onlinetrace.notify import log
from onlinetrace.symbols.demangle import demangle

# DWARF is read whole, while the front-end does nothing else.
MOST_DEBUG_INFO = 128_000_000
DEBUG_FOLDER = Path("/usr/lib/debug")

_SYMBOL = np.dtype(
    [("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("start", "u8"), ("size", "u8")]
)
_FUNCTION = 2


class Frame(NamedTuple):
    function: str | None = None
    file: str | None = None
    line: int | None = None


class Module:
    """A file that is missing or damaged has no names, and raises nothing."""

    def __init__(self, path: str, debug_folder: Path = DEBUG_FOLDER) -> None:
        self.debug_bytes = 0
        self._symbols = np.empty(0, _SYMBOL)
        self._strings = b""
        self._dwarf: Any = None
        self._base = 0
        try:
            with contextlib.ExitStack() as files:
                self._read(Path(path), debug_folder, files)
        except Exception as error:  # parsers of a damaged file can raise anything
            log.info("cannot read names from %s: %r", path, error)

    @property
    def has_lines(self) -> bool:
        return self._dwarf is not None

    @property
    def has_functions(self) -> bool:
        return len(self._symbols) > 0

    def frames(self, address: int) -> list[Frame]:
        """The code at an ELF address: the innermost inlined function first. Never empty."""
        found = self._dwarf.lookup(address - self._base) if self._dwarf and address >= self._base else []
        # Without a line, symbolic names the nearest symbol before the address, which may be another function.
        frames = [
            Frame(
                demangle(place.symbol) if place.symbol.strip("?") else None,
                place.full_path,
                place.line or None,
            )
            for place in found
            if place.full_path
        ] or [Frame()]
        return [*frames[:-1], frames[-1]._replace(function=self._function(address) or frames[-1].function)]

    def _function(self, address: int) -> str | None:
        symbols = self._symbols
        index = int(np.searchsorted(symbols["start"], np.uint64(address), side="right")) - 1
        if index < 0 or address >= int(symbols["start"][index]) + int(symbols["size"][index]):
            return None
        start = int(symbols["name"][index])
        return demangle(self._strings[start : self._strings.find(0, start)].decode(errors="replace"))

    def _read(self, path: Path, debug_folder: Path, files: contextlib.ExitStack) -> None:
        elf = ELFFile(files.enter_context(path.open("rb")))
        self._base = next(elf.iter_segments("PT_LOAD"))["p_vaddr"]
        self._read_symbols(elf)
        if not _debug_bytes(elf):
            for separate in _debug_files(path.resolve(), elf, debug_folder):
                other = ELFFile(files.enter_context(separate.open("rb")))
                if _belongs_to(other, elf):
                    path, elf = separate, other
                    self._read_symbols(elf)
                    break
        self.debug_bytes = _debug_bytes(elf)
        if 0 < self.debug_bytes <= MOST_DEBUG_INFO:
            from symbolic.debuginfo import Archive

            self._dwarf = next(Archive.open(os.fsencode(path)).iter_objects()).make_symcache()

    def _read_symbols(self, elf: Any) -> None:
        table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
        if table and table["sh_type"] != "SHT_NOBITS":
            symbols = np.frombuffer(table.data(), _SYMBOL)
            symbols = symbols[
                (symbols["info"] & 15 == _FUNCTION) & (symbols["size"] > 0) & (symbols["section"] > 0)
            ]
            self._symbols = symbols[np.argsort(symbols["start"], kind="stable")]
            self._strings = table.stringtable.data()


def _debug_bytes(elf: Any) -> int:
    section = elf.get_section_by_name(".debug_info")
    return int(section.data_size) if section else 0


def _build_id(elf: Any) -> str | None:
    section = elf.get_section_by_name(".note.gnu.build-id")
    return next((str(note["n_desc"]) for note in section.iter_notes()), None) if section else None


def _debug_files(path: Path, elf: Any, debug_folder: Path) -> Iterator[Path]:
    """The places where gdb looks."""
    places = []
    if build := _build_id(elf):
        places.append(debug_folder / ".build-id" / build[:2] / f"{build[2:]}.debug")
    if link := elf.get_dwarf_link():
        folders = (path.parent, path.parent / ".debug", debug_folder / path.parent.relative_to("/"))
        places += [folder / os.fsdecode(link.filename) for folder in folders]
    return (place for place in places if place != path and place.is_file())


def _belongs_to(debug: Any, elf: Any) -> bool:
    """A debug file from an earlier build would give wrong lines."""
    if build := _build_id(elf):
        return _build_id(debug) == build
    debug.stream.seek(0)
    return bool(zlib.crc32(debug.stream.read()) == elf.get_dwarf_link().checksum)
