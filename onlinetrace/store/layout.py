"""Where things are in a run folder. docs/formats.md describes what they hold."""

import os
from pathlib import Path

REPORT = "report.json"
PAGE = "report.html"
MANIFEST = "manifest.json"
SITES = "sites.json"
DETAIL = "detail.json"
CONFIG = "config.yaml"
LOG = "log"
TRACE = "trace"
JSON_FILES = (REPORT, MANIFEST, SITES, DETAIL)
# `onlinetrace capture` creates this file, and the front-end removes it once it has answered.
CAPTURE_REQUEST = "capture-request"
# `onlinetrace stacks` creates the first, which the front-end replaces with the second. The command removes that.
STACKS_REQUEST, STACKS = "stacks-request", "stacks.json"
MEMORY_NOTE = "memory-note"  # see memory_note.py

# The start of the name of an empty folder, which is there while a job writes. See `create.claim`.
CLAIM = "writer-"

# What `du` counts for a folder on common file systems. The budget pays for it.
FOLDER_BYTES = 4096

COUNTER_PREFIX = "counter_"  # of a column


def compressed(name: str) -> str:
    """What a JSON file is called under a `folder_budget`."""
    return f"{name}.gz"


def live_files(page: Path) -> tuple[Path, Path]:
    """The script that a running job's page polls, and the folder of the blocks that it names."""
    return page.with_suffix(".js"), page.with_name(f"{page.stem}-blocks")


def has_report(run: Path) -> bool:
    return os.path.exists(run / REPORT) or os.path.exists(run / compressed(REPORT))


def without_claim(run: Path) -> Path:
    """The run folder as the user knows it."""
    return run.parent.parent if run.name == ".." and run.parent.name.startswith(CLAIM) else run


def region_folder(run: Path, region: int) -> Path:
    return run / TRACE / f"region-{region}"


def chunk_file(run: Path, region: int, chunk: int, host: int, kind: str = "") -> Path:
    """Streams other than calls are in a folder named after their kind."""
    return region_folder(run, region) / kind / f"{chunk}-{host}.parquet"


def chunk_files(run: Path, region: int, chunk: int, kind: str = "") -> list[Path]:
    return sorted((region_folder(run, region) / kind).glob(f"{chunk}-*.parquet"))


def unfinished(path: Path) -> Path:
    """Where a file is written, before it takes its name."""
    return path.with_name(f".{path.name}.new")


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, whenever the writer dies."""
    temporary = unfinished(path)
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def process_space() -> str:
    """Equal for two processes exactly when one can look the other up by its id."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{os.stat('/proc/self/ns/pid').st_ino}"
