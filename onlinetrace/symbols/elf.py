"""The tables of a 64-bit ELF file. pyelftools takes 50 ms to load, and 10 ms for each of a job's libraries."""

import os
import struct
import zlib
from typing import BinaryIO, NamedTuple

import numpy as np

from onlinetrace.arrays import Array

LOAD, UNWIND_TABLE = 1, 0x6474E550  # kinds of segment
_NO_BITS, _COMPRESSED, _ESCAPE = 8, 0x800, 0xFFFF
_MACHINES = {62: "EM_X86_64", 183: "EM_AARCH64"}
SYMBOL = np.dtype(
    [("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("start", "u8"), ("size", "u8")]
)
_HEADER = struct.Struct("<6s12xH12xQQ8xH2xHH")
_SEGMENT, _SECTION = struct.Struct("<I4xQQ32x"), struct.Struct("<IIQQQQI20x")


class Segment(NamedTuple):
    kind: int
    offset: int
    address: int


class Section(NamedTuple):
    name_at: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int

    @property
    def is_in_file(self) -> bool:
        return self.kind != _NO_BITS


class Elf:
    """Raises ValueError for a file that is damaged, or of another kind. The file must stay open."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self._size = file, os.fstat(file.fileno()).st_size
        magic, machine, segments_at, sections_at, segments, sections, names = _HEADER.unpack(
            self.read(0, _HEADER.size)
        )
        if magic != b"\x7fELF\x02\x01":
            raise ValueError("it is no 64-bit ELF file")
        self.machine = _MACHINES.get(machine, "")
        table = self.read(segments_at, segments * _SEGMENT.size)
        self.segments = list(map(Segment._make, _SEGMENT.iter_unpack(table)))
        self._sections: list[Section] = []
        self.sections: dict[str, Section] = {}
        if sections_at:
            # Numbers that are too large for the header stand in the first section's.
            first = Section._make(_SECTION.unpack(self.read(sections_at, _SECTION.size)))
            table = self.read(sections_at, (sections or first.size) * _SECTION.size)
            self._sections = list(map(Section._make, _SECTION.iter_unpack(table)))
            text = self.data(self._numbered(first.link if names == _ESCAPE else names))
            for section in self._sections:
                self.sections[os.fsdecode(text[section.name_at : text.find(0, section.name_at)])] = section

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise ValueError("it is cut short")
        return os.pread(self.file.fileno(), size, offset)

    def data(self, section: Section | None) -> bytes:
        return self.read(section.offset, section.size) if section and section.is_in_file else b""

    def symbols(self, name: str) -> tuple[Array, bytes] | None:
        """A table of SYMBOL, and the text of their names."""
        if not (table := self.sections.get(name)) or not table.is_in_file:
            return None
        return np.frombuffer(self.data(table), SYMBOL), self.data(self._numbered(table.link))

    @property
    def debug_bytes(self) -> int:
        """Of .debug_info, once it is unpacked."""
        if not (section := self.sections.get(".debug_info")):
            return 0
        is_packed = section.flags & _COMPRESSED
        return int.from_bytes(self.read(section.offset + 8, 8), "little") if is_packed else section.size

    @property
    def build_id(self) -> str | None:
        note = self.data(self.sections.get(".note.gnu.build-id"))
        return note[16 : 16 + int.from_bytes(note[4:8], "little")].hex() or None

    @property
    def debug_link(self) -> str | None:
        """The name of its separate debug file."""
        return os.fsdecode(self.data(self.sections.get(".gnu_debuglink")).partition(b"\0")[0]) or None

    def is_debug_file_of(self, other: "Elf") -> bool:
        """One from an earlier build would give wrong lines."""
        if other.build_id:
            return self.build_id == other.build_id
        checksum = other.data(other.sections.get(".gnu_debuglink"))[-4:]
        self.file.seek(0)
        return zlib.crc32(self.file.read()).to_bytes(4, "little") == checksum

    def _numbered(self, number: int) -> Section:
        if number >= len(self._sections):
            raise ValueError("it names a section that it lacks")
        return self._sections[number]
