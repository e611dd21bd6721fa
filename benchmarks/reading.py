"""Time and peak memory of reading and exporting traces of 25, 50 and 100 MB, and the cost of the page.

Run from the repository's root: python -m benchmarks.reading [MB ...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.jobs import CLI, bytes_under

# A child's peak memory counts its parent's, so everything large happens in a child.
MAKE = """
import pathlib, sys
from tests.support.made_run import edit, make_run
folder = make_run(pathlib.Path(sys.argv[1]), 64, int(sys.argv[2]), per_host=16, per_chunk=250, jitter=999)
edit(folder / "report.json", load={"elapsed": 3, "mean": 3 * 0.789, "max": 3 * 0.789, "slowest": 0})
"""
OPEN = "import onlinetrace, sys; onlinetrace.open(sys.argv[1]).{}()"
BATCHES = "import onlinetrace, sys; sum(map(len, onlinetrace.open(sys.argv[1]).batches('events')))"
PAGE = """
import sys
from onlinetrace.report.page import Page
from onlinetrace.store.folder import RunFolder
folder = RunFolder(sys.argv[1])
Page(folder.path / "report.html").write(folder)
"""
SAMPLE_ITERATIONS = 250


def measure(*command):
    """CPU seconds, wall seconds and peak megabytes."""
    started = time.monotonic()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6


def make(folder, iterations):
    measure(sys.executable, "-c", MAKE, folder, iterations)
    return bytes_under(folder / "trace")


def main(megabytes):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        per_iteration = make(home / "sample", SAMPLE_ITERATIONS) / SAMPLE_ITERATIONS
        sizes = {home / f"{n}": make(home / f"{n}", round(n * 1e6 / per_iteration)) for n in megabytes}
        export = ["--output", home / "out", "--format"]
        tasks = {
            "report": ([CLI, "report"], []),
            "report.html": ([sys.executable, "-c", PAGE], []),
            **{
                f"{table}()": ([sys.executable, "-c", OPEN.format(table)], [])
                for table in ("events", "messages")
            },
            "batches(events)": ([sys.executable, "-c", BATCHES], []),
            **{f"export {f}": ([CLI, "export"], [*export, f]) for f in ("paraver", "otf2", "perfetto")},
            "predict": ([CLI, "predict"], ["--compute", "2"]),
            "export paraver, 2MB": ([CLI, "export"], [*export, "paraver", "--budget", "2MB"]),
        }
        print(f"{'':22}{'trace MB':>9}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}{'wrote MB':>10}")
        for task, (before, after) in tasks.items():
            for folder, size in sizes.items():
                (home / "out").mkdir()
                cpu, wall, peak = measure(*before, folder, *after)
                wrote = bytes_under(home / "out") / 1e6
                print(f"{task:22}{size / 1e6:9.1f}{cpu:8.2f}{wall:8.2f}{peak:9.0f}{wrote:10.1f}", flush=True)
                shutil.rmtree(home / "out")


if __name__ == "__main__":
    main([float(word) for word in sys.argv[1:]] or [25, 50, 100])
