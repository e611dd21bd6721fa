"""The files that a process has mapped. By now their paths may lead to others, as after a rebuild."""

import contextlib
import mmap
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from onlinetrace.files import fingerprint, mapped_path, open_regular

_LINE = rb"(?m)^(\w+)-(\w+) (?:%b) (\w+) (\S+ \d+) *(.*)"
# Patterns for a mapping's permissions. The first is that of code, and of the first page of a file.
_CODE, EVERY_KIND = rb"r-xp|r--p(?= 0+ )|rwxp", rb"\S+"


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int  # in the file
    inode: bytes  # with its device
    path: str  # empty if it has no file


def mappings_of(pid: int | str, kinds: bytes = _CODE) -> list[Mapping]:
    """Empty if the process has gone."""
    try:
        lines = re.findall(_LINE % kinds, Path(f"/proc/{pid}/maps").read_bytes())
    except OSError:
        return []
    return [
        Mapping(int(start, 16), int(end, 16), int(offset, 16), inode, mapped_path(name))
        for start, end, offset, inode, name in lines
    ]


def find_mapped(pids: Iterable[int], paths: Iterable[str]) -> dict[str, tuple[int, str] | None]:
    """For each path that one of the processes has mapped: that file's fingerprint, and where it can be opened.

    None if it cannot be opened any more.
    """
    files, missing = dict[str, tuple[int, str] | None](), set(paths)
    for pid in pids:
        mappings = mappings_of(pid) if missing else []
        for path in missing.intersection(mapping.path for mapping in mappings):
            inodes = {mapping.inode for mapping in mappings if mapping.path == path}
            files[path] = _find(inodes, [path, f"/proc/{pid}/exe", f"/proc/{pid}/root{path}"])
            missing.remove(path)
    return files


def _find(inodes: set[bytes], places: list[str]) -> tuple[int, str] | None:
    for place in places:
        with contextlib.suppress(OSError, ValueError), open_regular(place) as file:
            if inodes == {_inode_by_status(file)} or inodes == _inode_by_mapping(file):
                return fingerprint(file), place
    return None


def _inode_by_status(file: BinaryIO) -> bytes:
    status = os.fstat(file.fileno())
    return b"%02x:%02x %d" % (os.major(status.st_dev), os.minor(status.st_dev), status.st_ino)


def _inode_by_mapping(file: BinaryIO) -> set[bytes]:
    """On overlayfs and Btrfs, a mapping has other numbers than `stat` gives."""
    with mmap.mmap(file.fileno(), 1, mmap.MAP_PRIVATE, mmap.PROT_READ) as page:
        address = np.frombuffer(page, np.uint8).ctypes.data
        return {mapping.inode for mapping in mappings_of("self") if mapping.start == address}
