"""A file's bytes, whether it is plain or gzipped."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from onlinetrace.errors import InputError
from onlinetrace.sources.imports.trace import Progress

_Item = TypeVar("_Item")

BLOCK_BYTES = 1 << 22


def blocks(path: Path, done: Progress = lambda share: None, size: int | None = None) -> Iterator[bytes]:
    """Without a byte order mark."""
    read = 0
    try:
        with path.open("rb") as raw:
            whole = max(path.stat().st_size, 1)
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            while block := stream.read(size or BLOCK_BYTES):
                yield block if read else block.removeprefix(codecs.BOM_UTF8)
                read += len(block)
                done(raw.tell() / whole)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"{path} is cut or damaged after {read:,} unpacked bytes: {error}. Copy it again."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def one_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Another thread makes the next item while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
