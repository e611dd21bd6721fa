"""The file of an export that may be compressed."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def output(path: Path, compress: bool) -> Iterator[Any]:
    if compress:
        with gzip.GzipFile(f"{path}.gz", "wb", compresslevel=6, mtime=0) as packed:
            yield packed
    else:
        with path.open("wb") as plain:
            yield plain
