"""Where things are in a run folder. docs/formats.md describes what they hold."""

import json
import os
from pathlib import Path
from typing import Any

FORMAT = 1

REPORT = "report.json"
PAGE = "report.html"
MANIFEST = "manifest.json"
SITES = "sites.json"
DETAIL = "detail.json"
CONFIG = "config.yaml"
LOG = "log"
TRACE = "trace"
# `onlinetrace capture` creates this file, and the front-end removes it once it has answered.
CAPTURE_REQUEST = "capture-request"

# What `du` counts for a folder on common file systems. The budget pays for it.
FOLDER_BYTES = 4096

Json = dict[str, Any]


def region_folder(run: Path, region: int) -> Path:
    return run / TRACE / f"region-{region}"


def chunk_file(run: Path, region: int, chunk: int, host: int) -> Path:
    return region_folder(run, region) / f"{chunk}-{host}.parquet"


def chunk_files(run: Path, region: int, chunk: int) -> list[Path]:
    return sorted(region_folder(run, region).glob(f"{chunk}-*.parquet"))


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, whenever the writer dies."""
    temporary = path.with_name(f".{path.name}.new")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def replace_json(path: Path, value: Json) -> None:
    replace_file(path, json.dumps(value, allow_nan=False).encode())


def process_space() -> str:
    """Equal for two processes exactly when one can look the other up by its id."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{os.stat('/proc/self/ns/pid').st_ino}"
