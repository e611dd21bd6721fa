"""What the across_* benchmarks share: a folder of runs that is filled in turns."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from tests.support.jobs import CLI, ROOT, run

PROGRAMS = ROOT / "tests/compare/programs"


class Campaign:
    def __init__(self, about):
        parser = argparse.ArgumentParser(description=about)
        parser.add_argument("--keep", type=Path, help="keep the runs here, and reuse those already there")
        parser.add_argument("--turn", type=float, help="only make runs, and start none after so many seconds")
        options = parser.parse_args()
        self._scratch = tempfile.TemporaryDirectory()
        self.scratch = Path(self._scratch.name)
        self.folder = (options.keep or self.scratch / "runs").absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._deadline = options.turn and time.monotonic() + options.turn

    def missing(self, names):
        """Yields the folder to write for each run not yet made. Only whole runs get their name."""
        for name in names:
            if not (self.folder / name).exists():
                if self._deadline and time.monotonic() > self._deadline:
                    sys.exit("Runs remain: repeat the command.")
                with tempfile.TemporaryDirectory(dir=self.folder, prefix=".") as making:
                    yield name, Path(making, name)
                    Path(making, name).rename(self.folder / name)
        if self._deadline:
            print("All runs are made.")
            sys.exit()


def ask(*words):
    return json.loads(run([CLI, *words, "--json"]).stdout)


def conclude(checks):
    for claim, holds in checks.items():
        print("met:   " if holds else "MISSED:", claim)
    sys.exit(not all(checks.values()))
