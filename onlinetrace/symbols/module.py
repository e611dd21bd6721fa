"""One program or library: its functions, its machine code, and its source lines if it has debug information.

pyelftools reads the headers. It is too slow for the rest (docs/figures.md), so NumPy reads the
symbol table and symbolic reads DWARF.
"""

import contextlib
import os
import weakref
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection

from onlinetrace.arrays import Array
from onlinetrace.files import fingerprint, open_regular
from onlinetrace.notify import log
from onlinetrace.symbols.demangle import demangle

# DWARF is read whole, while the front-end does nothing else.
MOST_DEBUG_INFO = 128_000_000
DEBUG_FOLDER = Path("/usr/lib/debug")

_SYMBOL = np.dtype(
    [("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("start", "u8"), ("size", "u8")]
)
_FUNCTION = 2
_MOST_ALIASES = 16  # a linker may fold thousands of equal functions into one
# The header of .eh_frame_hdr, as every linker writes it: version 1, and a table of 32-bit offsets.
_UNWIND_TABLE, _UNWIND_TABLE_AT = b"\x01\x1b\x03\x3b", 12


class Frame(NamedTuple):
    function: str | None = None
    file: str | None = None
    line: int | None = None


class Module:
    """A file that is missing or damaged has no names, and raises nothing. Addresses are ELF's.

    `debug_file` is one that is known to be of the same build. The files stay open, as their paths may soon
    lead to others.
    """

    def __init__(
        self,
        path: str,
        debug_folder: Path = DEBUG_FOLDER,
        debug_file: Path | None = None,
        open_file: Callable[[str], BinaryIO] = open_regular,
    ) -> None:
        self.path = path
        self.debug_bytes = 0
        self.base = 0  # its lowest address
        self.build_id: str | None = None
        self.machine = ""
        self.text = range(0)  # the addresses of its own code, without the stubs that lead to other modules
        self._text_at: int | None = None  # in the file
        self._symbols = np.empty(0, _SYMBOL)
        self._strings = b""
        self._starts = np.empty(0, np.int64)  # of all functions that can be unwound, named or not
        self._frames: dict[int, list[Frame]] = {}
        self._files = contextlib.ExitStack()
        weakref.finalize(self, self._files.close)
        with _logged(path):
            self._file = self._debug_file = self._files.enter_context(open_file(path))
            self._read(Path(path), debug_folder, debug_file)

    @property
    def has_lines(self) -> bool:
        return self._dwarf is not None

    @property
    def has_read_lines(self) -> bool:
        """Whether `frames` will be quick."""
        return "_dwarf" in vars(self) or not self.debug_bytes

    @property
    def symbol_count(self) -> int:
        return len(self._symbols)

    def mentions(self, name: bytes) -> bool:
        """Whether the name of a symbol that it defines or uses begins so."""
        return b"\0" + name in self._strings

    def frames(self, address: int) -> list[Frame]:
        """The code at an address: the innermost inlined function first. Never empty."""
        if address not in self._frames:
            self._frames[address] = self._look_up(address)
        return self._frames[address]

    def bounds(self, addresses: Array) -> tuple[Array, Array]:
        """Where the function at each address starts and ends. Both are 0 if that is not known."""
        fences = np.concatenate([[0], self._starts, [0]])
        index = np.searchsorted(self._starts, addresses, "right")
        inside = (index > 0) & (addresses < fences[index + 1])
        start, end = fences[index] * inside, fences[index + 1] * inside
        if self.symbol_count:
            symbols = self._symbols[np.searchsorted(self._symbol_starts, addresses, "right") - 1]
            first = symbols["start"].astype(np.int64)
            last = first + symbols["size"].astype(np.int64)
            named = (first <= addresses) & (addresses < last)
            start, end = np.where(named, first, start), np.where(named, last, end)
        return start, end

    def function(self, address: int) -> str | None:
        """Of several names for it, the one that a programmer would write: `pow`, and not `__pow` or `powf64`."""
        end = int(np.searchsorted(self._symbol_starts, address, side="right"))
        if not end or address >= int(self._symbol_starts[end - 1]) + int(self._symbols["size"][end - 1]):
            return None
        first = max(
            int(np.searchsorted(self._symbol_starts, self._symbol_starts[end - 1])), end - _MOST_ALIASES
        )
        names = (
            self._strings[at : self._strings.find(0, at)] for at in self._symbols["name"][first:end].tolist()
        )
        plain = (demangle(name.decode(errors="replace")) for name in names)
        return min(plain, key=lambda name: (name.startswith("_"), len(name), name))

    def code(self, addresses: range) -> bytes:
        """Empty if the file does not hold it."""
        if self._text_at is not None and addresses.start in self.text:
            with contextlib.suppress(OSError):
                at = self._text_at + addresses.start - self.text.start
                return os.pread(self._file.fileno(), len(addresses), at)
        return b""

    @cached_property
    def _symbol_starts(self) -> Array:
        return self._symbols["start"].astype(np.int64)

    @cached_property
    def _dwarf(self) -> Any:
        if 0 < self.debug_bytes <= MOST_DEBUG_INFO:
            from symbolic.debuginfo import Archive

            with _logged(self.path):
                if fingerprint(self._debug_file) == self._fingerprint:  # `cp` writes over a file in place
                    archive = Archive.open(f"/proc/self/fd/{self._debug_file.fileno()}")
                    return next(archive.iter_objects()).make_symcache()
        return None

    def _look_up(self, address: int) -> list[Frame]:
        places = self._dwarf.lookup(address - self.base) if self._dwarf and address >= self.base else []
        # Without a line, symbolic names the nearest symbol before the address, which may be another function.
        frames = [
            Frame(
                demangle(place.symbol) if place.symbol.strip("?") else None,
                place.full_path,
                place.line or None,
            )
            for place in places
            if place.full_path
        ] or [Frame()]
        return [*frames[:-1], frames[-1]._replace(function=self.function(address) or frames[-1].function)]

    def _read(self, path: Path, debug_folder: Path, debug_file: Path | None) -> None:
        elf = ELFFile(self._file)
        self.base = next(elf.iter_segments("PT_LOAD"))["p_vaddr"]
        self.build_id, self.machine = build_id(elf), elf["e_machine"]
        self._read_symbols(elf)
        self._read_code(elf)
        if not _debug_bytes(elf):
            for separate in [debug_file] if debug_file else _debug_files(path.resolve(), elf, debug_folder):
                other = ELFFile(file := self._files.enter_context(open_regular(separate)))
                if _belongs_to(other, elf):
                    self._debug_file, elf = file, other
                    self._read_symbols(elf)
                    break
        self._fingerprint, self.debug_bytes = fingerprint(self._debug_file), _debug_bytes(elf)

    def _read_code(self, elf: ELFFile) -> None:
        text, unwinding = (elf.get_section_by_name(name) for name in (".text", ".eh_frame_hdr"))
        if text and text["sh_type"] != "SHT_NOBITS":
            self.text = range(text["sh_addr"], text["sh_addr"] + text["sh_size"])
            self._text_at = text["sh_offset"]
            if unwinding and (data := unwinding.data()).startswith(_UNWIND_TABLE):
                starts = np.frombuffer(data, np.int32, offset=_UNWIND_TABLE_AT)[::2].astype(np.int64)
                starts += unwinding["sh_addr"]
                self._starts = np.append(starts[starts < self.text.stop], self.text.stop)

    def _read_symbols(self, elf: ELFFile) -> None:
        table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
        if isinstance(table, SymbolTableSection):
            symbols = np.frombuffer(table.data(), _SYMBOL)
            symbols = symbols[
                (symbols["info"] & 15 == _FUNCTION) & (symbols["size"] > 0) & (symbols["section"] > 0)
            ]
            self._symbols = symbols[np.argsort(symbols["start"], kind="stable")]
            self._strings = table.stringtable.data()


@contextlib.contextmanager
def _logged(path: Path | str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # parsers of a damaged file can raise anything
        log.info("cannot read names from %s: %r", path, error)


def _debug_bytes(elf: ELFFile) -> int:
    section = elf.get_section_by_name(".debug_info")
    return int(section.data_size) if section else 0


def build_id(elf: ELFFile) -> str | None:
    section = elf.get_section_by_name(".note.gnu.build-id")
    notes = section.iter_notes() if isinstance(section, NoteSection) else ()
    return next((str(note["n_desc"]) for note in notes), None)


def _debug_files(path: Path, elf: ELFFile, debug_folder: Path) -> Iterator[Path]:
    """The places where gdb looks."""
    places = []
    if build := build_id(elf):
        places.append(debug_folder / ".build-id" / build[:2] / f"{build[2:]}.debug")
    if link := elf.get_dwarf_link():
        folders = (path.parent, path.parent / ".debug", debug_folder / path.parent.relative_to("/"))
        places += [folder / os.fsdecode(link.filename) for folder in folders]
    return (place for place in places if place != path and place.is_file())


def _belongs_to(debug: ELFFile, elf: ELFFile) -> bool:
    """A debug file from an earlier build would give wrong lines."""
    if build := build_id(elf):
        return build_id(debug) == build
    debug.stream.seek(0)
    link = elf.get_dwarf_link()
    return bool(link and zlib.crc32(debug.stream.read()) == link.checksum)
