"""One program or library: its functions, its machine code, and its source lines if it has debug information.

symbolic reads the DWARF.
"""

import contextlib
import os
import weakref
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.files import fingerprint, open_regular
from onlinetrace.notify import log
from onlinetrace.symbols.demangle import demangle
from onlinetrace.symbols.elf import LOAD, SYMBOL, Elf

# DWARF is read whole, while the front-end does nothing else.
MOST_DEBUG_INFO = 128_000_000
DEBUG_FOLDER = Path("/usr/lib/debug")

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
        self._symbols = np.empty(0, SYMBOL)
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
        elf = Elf(self._file)
        self.base = next(segment.address for segment in elf.segments if segment.kind == LOAD)
        self.build_id, self.machine = elf.build_id, elf.machine
        self._read_symbols(elf)
        self._read_code(elf)
        if not elf.debug_bytes:
            for separate in [debug_file] if debug_file else _debug_files(path.resolve(), elf, debug_folder):
                other = Elf(self._files.enter_context(open_regular(separate)))
                if other.is_debug_file_of(elf):
                    self._debug_file, elf = other.file, other
                    self._read_symbols(elf)
                    break
        self._fingerprint, self.debug_bytes = fingerprint(self._debug_file), elf.debug_bytes

    def _read_code(self, elf: Elf) -> None:
        text, unwinding = map(elf.sections.get, (".text", ".eh_frame_hdr"))
        if text and text.is_in_file:
            self.text, self._text_at = range(text.address, text.address + text.size), text.offset
            if unwinding and (data := elf.data(unwinding)).startswith(_UNWIND_TABLE):
                starts = np.frombuffer(data, np.int32, offset=_UNWIND_TABLE_AT)[::2].astype(np.int64)
                starts += unwinding.address
                self._starts = np.append(starts[starts < self.text.stop], self.text.stop)

    def _read_symbols(self, elf: Elf) -> None:
        if table := elf.symbols(".symtab") or elf.symbols(".dynsym"):
            symbols, self._strings = table
            is_function = (
                (symbols["info"] & 15 == _FUNCTION) & (symbols["size"] > 0) & (symbols["section"] > 0)
            )
            rows = np.flatnonzero(is_function)
            self._symbols = symbols.take(rows[np.argsort(symbols["start"][rows], kind="stable")])


@contextlib.contextmanager
def _logged(path: Path | str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # parsers of a damaged file can raise anything
        log.info("cannot read names from %s: %r", path, error)


def _debug_files(path: Path, elf: Elf, debug_folder: Path) -> Iterator[Path]:
    """The places where gdb looks."""
    places = []
    if build := elf.build_id:
        places.append(debug_folder / ".build-id" / build[:2] / f"{build[2:]}.debug")
    if link := elf.debug_link:
        folders = (path.parent, path.parent / ".debug", debug_folder / path.parent.relative_to("/"))
        places += [folder / link for folder in folders]
    return (place for place in places if place != path and place.is_file())
