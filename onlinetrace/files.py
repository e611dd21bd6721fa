"""Files whose names come from others, and so may lead to anything."""

import errno
import os
import stat
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

_HEAD_BYTES = 1 << 16


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    """For reading. A FIFO would wait for a writer, and a device may never end, so those raise OSError."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    # It may have been replaced since.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def mapped_path(name: str | bytes) -> str:
    """From the kernel's name for a mapped file, which changes when the file is removed or replaced."""
    return os.fsdecode(name).removesuffix(" (deleted)")


def fingerprint(file: BinaryIO) -> int:
    """Equal for copies of one program or library, on any host. Its headers and its build id are at its start."""
    size = os.fstat(file.fileno()).st_size
    return zlib.crc32(os.pread(file.fileno(), _HEAD_BYTES, 0) + size.to_bytes(8))


def built_file(name: str) -> Path:
    """What the build put into the package. An editable install has it in another folder than the sources."""
    return max((Path(folder, name) for folder in sys.modules["onlinetrace"].__path__), key=Path.exists)
