"""The life of the process that agent/front_end.py forks."""

import gc
from collections.abc import Callable
from pathlib import Path

from onlinetrace.job import Job


def run(job: Job, on_folder: Callable[[Path], None]) -> None:
    # Imports are a third quicker without collections, and what they made need never be scanned again.
    gc.disable()
    from onlinetrace.online.controller import serve
    from onlinetrace.online.features import Steps
    from onlinetrace.tree.root import Root

    gc.freeze()
    gc.enable()
    root = Root(job, Steps().merge)
    try:
        serve(job, root, on_folder)
    finally:
        root.close()
