"""A traced job with its report, and the commands that read it."""

import json
from pathlib import Path
from typing import NamedTuple

import onlinetrace
from tests.support import jobs


class Traced(NamedTuple):
    folder: Path
    report: dict
    printed: str


def trace(folder, *words, ranks=2, name="run", before=(), **options):
    job = jobs.run([*before, *jobs.traced(ranks, folder / name, *words)], cwd=folder, **options)
    assert "ERROR" not in (folder / name / "log").read_text()
    return Traced(folder / name, onlinetrace.open(folder / name).report, job.stdout)


def line_with(source, comment):
    lines = source.read_text().splitlines()
    return (
        f"{source.name}:{next(n for n, text in enumerate(lines, 1) if text.rstrip(' */}').endswith(comment))}"
    )


def ask(*words):
    return json.loads(jobs.run([jobs.CLI, *words, "--json"]).stdout)


def refusal(*words):
    job = jobs.run([jobs.CLI, *words], check=False)
    assert job.returncode == 2 and "Traceback" not in job.stderr
    return job.stderr
