"""Takes a run folder back, for a run that another replaces."""

import contextlib
import shutil
from pathlib import Path

from onlinetrace.store import layout

_WRITTEN = (*layout.JSON_FILES, layout.PAGE, layout.CONFIG, layout.LOG, layout.MEMORY_NOTE)


def remove_run(run: Path) -> None:
    """The application may have put files of its own there, and those stay."""
    script, blocks = layout.live_files(run / layout.PAGE)
    for folder in run / layout.TRACE, blocks, *run.glob(layout.CLAIM + "[0-9a-f]" * 16):
        shutil.rmtree(folder, ignore_errors=True)
    for name in (script.name, *_WRITTEN, *map(layout.compressed, _WRITTEN), f"{layout.LOG}.1"):
        (run / name).unlink(missing_ok=True)
        layout.unfinished(run / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        run.rmdir()
