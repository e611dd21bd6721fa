"""A traced job that a test watches, and meddles with, while it runs."""

import contextlib
import json
import re
import time
from pathlib import Path

import numpy as np
import psutil

from onlinetrace.model.records import Op
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.trace import read_region
from tests.support.jobs import RUN, start

PROGRAMS = Path(__file__).parent / "programs"
LATEST_EXIT = 30  # seconds, as docs/configuration.md promises


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what() if callable(what) else what}"
        time.sleep(0.05)
    return found


class Running:
    """`config` is the YAML. The job's files go in `folder`, and its run folder is `output`."""

    def __init__(self, launcher, folder, config, *command, output=None):
        folder.mkdir(exist_ok=True)
        self.output, self._errors = output or folder / "run", folder / "stderr"
        (folder / "config.yaml").write_text(config)
        with self._errors.open("w") as errors:
            words = [*launcher, RUN, "--config", folder / "config.yaml", "--output", self.output, *command]
            self.process = start(words, stderr=errors, cwd=folder.parent)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.terminate()
        self.process.communicate()

    @property
    def said(self):
        return self._errors.read_text()

    def report(self):
        with contextlib.suppress(FileNotFoundError):
            return json.loads((self.output / "report.json").read_text())

    def until(self, holds):
        """The first report of which `holds` is true."""

        def look():
            ended, report = self.process.poll() is not None, self.report()
            if report and holds(report):
                return report
            assert not ended, f"the job ended first: {report}\n{self.said}"
            return None

        return wait_for(look, lambda: f"a report; the last was {self.report()}\n{self.said}")

    def front_end(self):
        writer = self.until(lambda report: True)["writer"]
        process = psutil.Process(writer["pid"])
        assert "onlinetrace.frontend" in process.cmdline()
        return process

    def end_when_told(self, signal_file, ranks, status=0):
        """Let until_told.c end, check that it did so in time and as it would alone, and return its steps."""
        signal_file.touch()
        told = time.monotonic()
        out, _ = self.process.communicate(timeout=LATEST_EXIT + 10)
        self.delay = time.monotonic() - told
        assert self.process.returncode == status, self.said
        steps, total = map(int, re.fullmatch(r"(\d+) steps, sum (\d+)\n", out).groups())
        assert total == steps * ranks * (ranks + 1) // 2
        assert "Traceback" not in self.said, self.said
        return steps


def flights(output):
    """From each send's start to its arrival, in ns, as the trace has them: before any clamping."""
    folder, found = RunFolder(output), []
    for region in folder.report.regions:
        rows = read_region(folder, region.id).rows
        sends = (rows["op"] == Op.SEND) & (rows["partner"] >= 0)
        found.append(rows["end"][rows["partner"][sends]] - rows["start"][sends])
    return np.concatenate(found)
