"""Prepares, times and traces jobs, and keeps the results for a later call."""

import contextlib
import fcntl
import hashlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from benchmarks.clinic.model import Job
from tests.support import jobs

PROGRAMS = Path(__file__).resolve().parent / "programs"
TIME_LIMIT = 120  # seconds, for jobs that should take under 10
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # unless the job says otherwise


class CaseError(Exception):
    """A command failed, so its case has no result."""


@dataclass(frozen=True)
class Report:
    fields: dict[str, Any]
    text: str


@dataclass(frozen=True)
class Bench:
    """What all jobs of a call share."""

    openblas: Path | None
    lock: Path | None

    @property
    def variables(self) -> dict[str, str]:
        paths = {"PROGRAMS": PROGRAMS, "WORKLOADS": jobs.WORKLOADS, "PYTHON": sys.executable}
        return {name: str(path) for name, path in (paths | {"OPENBLAS": self.openblas or ""}).items()}

    def expand(self, word: str) -> str:
        return Template(word).substitute(self.variables)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self.lock:
                fcntl.flock(stack.enter_context(self.lock.open("a")), fcntl.LOCK_EX)
            yield


class Site:
    """A job's folder: `work` to run in, its untraced times, and a run folder and reports for each traced run."""

    def __init__(self, bench: Bench, job: Job, folder: Path) -> None:
        self.bench, self.job, self.folder = bench, job, folder
        self.work = folder / "work"
        stamp, fingerprint = folder / "prepared", _fingerprint(job)
        if not stamp.exists() or stamp.read_text() != fingerprint:
            shutil.rmtree(folder, ignore_errors=True)
            self.work.mkdir(parents=True)
            with bench.turn():
                self._execute(["sh", "-ec", job.prepare], bench.variables)
            stamp.write_text(fingerprint)

    def times(self) -> list[float]:
        path = self.folder / "times"
        return [float(line) for line in path.read_text().split()] if path.exists() else []

    def time_once(self) -> None:
        seconds = self._run([])
        with (self.folder / "times").open("a") as file:
            print(f"{seconds:.3f}", file=file)

    def forget_traces(self) -> None:
        for traced in self.folder.glob("traced-*"):
            shutil.rmtree(traced)

    def report(self, number: int) -> Report:
        """The job is traced only if this run is not kept. The report is always read anew."""
        traced = self.folder / f"traced-{number}"
        run, finished = traced / "run", traced / "seconds"
        if not finished.exists():
            shutil.rmtree(traced, ignore_errors=True)
            traced.mkdir()
            finished.write_text(f"{self._run([jobs.RUN, '--output', str(run)]):.3f}\n")
        report = Report(json.loads(_read_report(run, "--json")), _read_report(run))
        (traced / "report.txt").write_text(report.text)
        return report

    def _run(self, tracer: list[str]) -> float:
        command = [self.bench.expand(word) for word in shlex.split(self.job.command)]
        environment = {name: self.bench.expand(value) for name, value in self.job.environment.items()}
        neighbour = _busy_process() if self.job.neighbour else contextlib.nullcontext()
        with self.bench.turn(), _without_leftovers(self.work), neighbour:
            return self._execute([*shlex.split(self.job.launcher), *tracer, *command], environment)

    def _execute(self, command: list[str], environment: dict[str, str]) -> float:
        """Returns the seconds from launch to exit."""
        log = self.folder / "output"
        with log.open("w") as output:
            streams = {"stdout": output, "stderr": output}
            started = time.perf_counter()
            process = jobs.start(command, cwd=self.work, env=ONE_THREAD | environment, **streams)
            # A wait with a timeout would poll, and see the end up to 50 ms late.
            limit = threading.Timer(TIME_LIMIT, process.send_signal, [signal.SIGTERM])
            limit.start()
            try:
                status = process.wait()
                seconds = time.perf_counter() - started
            finally:
                limit.cancel()
                process.terminate()
        if status or seconds >= TIME_LIMIT:
            raise CaseError(f"exit status {status} after {seconds:.0f} s; see {log}")
        return seconds


def _fingerprint(job: Job) -> str:
    """Changes with the job, and with the files from which it is prepared."""
    inputs = [*PROGRAMS.iterdir(), *jobs.WORKLOADS.iterdir()]
    used = [
        path for path in inputs if path.name in job.prepare or (path.suffix == ".h" and ".c" in job.prepare)
    ]
    return hashlib.sha256(b"".join([repr(job).encode(), *map(Path.read_bytes, sorted(used))])).hexdigest()


def _read_report(run: Path, *options: str) -> str:
    result = jobs.run([jobs.CLI, "report", run, *options], check=False)
    if result.returncode:
        raise CaseError(f"no report of {run}: {result.stderr.strip().rpartition(os.linesep)[2]}")
    return result.stdout


@contextlib.contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen(["taskset", "-c", "0", "sh", "-c", "while :; do :; done"]) as process:
        try:
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def _without_leftovers(folder: Path) -> Iterator[None]:
    """Removes what a job wrote, so that every run starts alike and none pays for writing out the last one's."""
    before = set(folder.rglob("*"))
    try:
        yield
    finally:
        for path in sorted(set(folder.rglob("*")) - before, reverse=True):
            (path.rmdir if path.is_dir() and not path.is_symlink() else path.unlink)()
