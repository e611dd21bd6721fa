"""Time and peak memory of `onlinetrace jobs` on 10,000 run folders, which must stay under 30 s and 500 MB.

The folders are copies of two real LAMMPS runs, one of them with configs/always-on.yaml, under 100 users. One in
a hundred is damaged. They were just written, so they are in the page cache, unless --cold evicts them.

Run from the repository's root: python -m benchmarks.jobs [--cold] [FOLDERS]
"""

import gzip
import json
import os
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.reading import measure
from tests.support.jobs import CLI, ROOT, WORKLOADS, bytes_under, need, run, traced


def real_run(folder, *options):
    lammps = [need("lmp"), "-in", WORKLOADS / "lammps-steady.in", "-log", "none"]
    run(traced(2, folder, *options, *lammps, "-var", "steps", 10_000, "-var", "cells", 10))
    print(f"{folder.name}: {bytes_under(folder) / 1e3:,.0f} kB")
    return folder


def copy(source, folder, number):
    """Its own report and manifest, which are what is read. The other files are links."""
    folder.mkdir(parents=True)
    for path in source.iterdir():
        if path.name.startswith("report.json"):
            packed = path.suffix == ".gz"
            report = json.loads(gzip.decompress(path.read_bytes()) if packed else path.read_bytes())
            report |= {"ranks": 2 ** random.randrange(1, 12), "elapsed": random.uniform(60, 86_400)}
            report["job"]["user"] = folder.parent.name
            content = json.dumps(report).encode()[: 100 if number % 100 == 99 else None]
            (folder / path.name).write_bytes(gzip.compress(content, 6) if packed else content)
        elif path.name == "manifest.json":
            (folder / path.name).write_bytes(path.read_bytes())
        else:
            (folder / path.name).symlink_to(path)


def evict(folder):
    os.sync()
    for path in folder.glob("*/*/*.json*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main(count, cold):
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        sources = [
            real_run(home / "default"),
            real_run(home / "always-on", "--config", ROOT / "configs" / "always-on.yaml"),
        ]
        for number in range(count):
            copy(sources[number % 2], home / "runs" / f"user{number // 2 % 100}" / str(number), number)
        files = ["--parquet", home / "jobs.parquet", "--html", home / "jobs.html"]
        for name, options in ("table", []), ("--json, --parquet and --html", ["--json", *files]):
            if cold:
                evict(home / "runs")
            cpu, wall, memory = measure(CLI, "jobs", home / "runs", *options)
            print(f"{count:,} folders, {name}: {wall:.1f} s, {cpu:.1f} s of CPU, {memory:.0f} MB")
        print(run([CLI, "jobs", home / "runs"]).stdout.splitlines()[0])


if __name__ == "__main__":
    main(int(next(filter(str.isdigit, sys.argv), 10_000)), "--cold" in sys.argv)
