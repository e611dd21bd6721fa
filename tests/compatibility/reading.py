"""What the installed package reads from the released run folders."""

import gzip
import json
import shutil
import tarfile
import zlib
from collections import Counter

import numpy as np
from click.testing import CliRunner

import onlinetrace
from onlinetrace.cli.main import commands
from tests.compatibility.released import RELEASED
from tests.support.exports import print_otf2, read_paraver, read_perfetto
from tests.support.jobs import ROOT

ONE_HOST = ROOT / "tests" / "store" / "format-1"
TWO_HOSTS = RELEASED / "two-hosts"
FOLDERS = {"one host": ONE_HOST, "two hosts": TWO_HOSTS}
TABLES = ("sites", "snapshots", "events", "bursts", "messages")
FORMATS = ("paraver", "otf2", "perfetto")
CHANGES = ("--compute 2", "--balanced", "--cluster 1=2", "--latency 1ms --bandwidth 1MB/s")


def stored(run, name="report.json"):
    """A JSON file of a folder or an archive, read without the product."""
    if run.is_file():
        with tarfile.open(run) as tar:
            return json.load(tar.extractfile(f"run/{name}"))
    plain, packed = run / name, run / f"{name}.gz"
    return json.loads(plain.read_bytes() if plain.exists() else gzip.decompress(packed.read_bytes()))


def printed(*words):
    result = CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def answer(*words):
    return json.loads(printed(*words, "--json"))


def table(folder, name):
    """Each column's type, size and checksum."""
    found = getattr(onlinetrace.open(folder), name)()
    return {
        column: f"{values.type}, {len(values)} rows, {values.null_count} null, "
        f"CRC {zlib.crc32(json.dumps(values.to_pylist()).encode()):08x}"
        for column, values in zip(found.column_names, found.columns, strict=True)
    }


def exported(folder, format, output):
    """By region, what another reader finds in the export: messages, calls, and nanoseconds in calls."""
    printed("export", folder, "--format", format, "--output", output)
    found = {}
    for region in json.loads((folder / "manifest.json").read_text())["regions"]:
        stem = output / f"region-{region['id']}"
        if format == "paraver":
            trace = read_paraver(stem)
            messages, calls = len(trace.messages), Counter(call[1] for call in trace.calls)
            time = sum(end - start for *_, start, end in trace.calls)
        elif format == "otf2":
            trace = print_otf2(stem)
            messages, calls = trace.kinds["MPI_SEND"] + trace.kinds["MPI_ISEND"], trace.entered
            time = sum({"ENTER": -at, "LEAVE": at}.get(kind, 0) for kind, _, at, _ in trace.records)
        else:
            trace = read_perfetto(stem)
            slices = [each for each in trace.slices if each.name.startswith("MPI_")]
            messages, calls = len(trace.flows), Counter(each.name for each in slices)
            time = sum(each.end - each.start for each in slices)
        found[stem.name] = {"messages": messages, "calls": dict(sorted(calls.items())), "time": time}
    return found


def predicted(folder):
    """Seconds, after each change."""
    return {change: answer("predict", folder, *change.split())["predicted"] for change in CHANGES}


def _variant(path, elapsed, steal=0.0, **fields):
    """A copy of a released folder, as another run of its program."""
    shutil.copytree(ONE_HOST, path)
    report = json.loads((path / "report.json").read_text()) | {"elapsed": elapsed, **fields}
    report["context"]["metrics"]["steal"] |= dict.fromkeys(["mean", "p75", "p95", "p99", "max"], steal)
    (path / "report.json").write_text(json.dumps(report))


def answers(scratch):
    """By command, what it prints with --json. Those that need a series of runs get copies of one."""
    for ranks in (2, 4, 8, 16):
        _variant(scratch / "sizes" / str(ranks), 1 + 8 / ranks, ranks=ranks)
    for number, steal in enumerate(np.linspace(0, 0.4, 22)):
        _variant(scratch / "repeats" / f"{number:02}", 5 / (1 - steal), steal)
    _variant(scratch / "killed", 5.0, state="interrupted")
    history = scratch / "repeats"
    return {
        "predict": [answer("predict", TWO_HOSTS), answer("predict", scratch / "killed", "--compute", 2)],
        "compare": [
            answer("compare", ONE_HOST, TWO_HOSTS),
            answer("compare", history / "04", history / "16", "--history", history),
        ],
        "scaling": [answer("scaling", ONE_HOST, TWO_HOSTS), answer("scaling", scratch / "sizes", "--strong")],
        "variability": [answer("variability", history, TWO_HOSTS)],
    }


def headlines(answers):
    """The figure that each command of `answers` is run for."""
    return {
        "compare": [each["speedup"] for each in answers["compare"]],
        "scaling": [run["efficiency"] for each in answers["scaling"] for run in each["runs"]],
        "variability": [program["mean"] for each in answers["variability"] for program in each["programs"]],
    }
