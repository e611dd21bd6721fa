"""Imports public traces, and prints their figures beside the known ones, with speeds and memory.

python -m benchmarks.imports FOLDER [--hta PYTHON] [answers] [speed] [size]

FOLDER has `epoch`, `imagemagick`, `dlrm`, `hta` and `ping-pong`, as docs/figures.md lists them. PYTHON is an
interpreter with HolisticTraceAnalysis.
"""

import argparse
import csv
import gzip
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import onlinetrace
from onlinetrace.config import Config
from onlinetrace.sources.imports.formats import open_trace
from onlinetrace.sources.imports.trace import LONGEST
from tests.imports.made import MS, Profile, ring, save_paraver
from tests.support import jobs
from tests.support.running import ask

PUBLISHED = {
    "load_balance": "MPI Load Balance",
    "communication": "MPI Communication Efficiency",
    "serialisation": "MPI Serialisation Efficiency",
    "transfer": "MPI Transfer Efficiency",
}
TIME_FIELDS = {"1": (5, 6), "2": (5,), "3": (5, 6, 11, 12)}
HTA = """import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
TraceAnalysis(trace_dir=sys.argv[1])
print(time.perf_counter() - start)"""


def imported(scratch, *words):
    """The run, the seconds and the peak MB."""
    output, start = tempfile.mkdtemp(dir=scratch), time.perf_counter()
    with jobs.start([jobs.CLI, "import", *words, "--output", output], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        assert not status, process.stderr.read()
    return onlinetrace.open(output), Path(output), time.perf_counter() - start, usage.ru_maxrss / 1e3


def traffic(run):
    sizes = run.messages()["bytes"].to_pylist()
    return f"{len(sizes):,} messages, {sum(sizes):,} bytes"


def epoch(folder, scratch):
    published, folders = list(csv.DictReader((folder / "precomputed.csv").open())), []
    for row in published:
        trace = folder / f"epoch_{row['Number of Processes']}proc.prv.gz"
        run, path, *_ = imported(scratch, trace)
        folders.append(path)
        off = {
            name: round(run.report["efficiency"][name] - float(row[column]), 6)
            for name, column in PUBLISHED.items()
        }
        small = imported(scratch, trace, "--budget", f"{max(trace.stat().st_size // 10, 20_000)}B")[0].report
        regions = [
            (each["kind"], round(100 * each["error"], 2), round(each["coverage"], 2))
            for each in small["regions"]
        ]
        print(
            f"{trace.name}: {traffic(run)}; off by {off}; clustered on {run.report['metrics']}; a tenth: {regions}"
        )
    scaling = ask("scaling", *folders)
    for run, row in zip(scaling["runs"], published, strict=True):
        ours = run["speedup"], run["pop"]["computation_scaling"], run["pop"]["global"]
        theirs = (float(row[name]) for name in ("Speedup", "Computation Scaling", "Global Efficiency"))
        print(
            f"  scaling at {run['ranks']}: off by {[round(a - b, 5) for a, b in zip(ours, theirs, strict=True)]}"
        )
    print("  warnings:", [each["code"] for each in scaling["warnings"]])


def answers(folder, scratch, _):
    epoch(folder / "epoch", scratch)
    print(
        "ImageMagick:",
        imported(scratch, folder / "imagemagick/omp4.prv.gz")[0].report["efficiency"]["hybrid"],
    )
    for trace in sorted(folder.glob("ping-pong/*/traces.otf2")):
        print(f"{trace.parent.name}: {traffic(imported(scratch, trace)[0])}")
    for trace in sorted(folder.glob("hta/**/*.json.gz")):
        report, counts, seconds = imported(scratch, trace)[0].report, Counter(), 0
        for each in report["kernels"]:
            counts[
                "kernels" if each["kind"] != "copy" else "fills" if "set" in each["name"] else "copies"
            ] += each["count"]
            seconds += each["time"] * (each["kind"] != "copy")
        replay = report["regions"][0]["replay"]["error"] if report["kernels"] else None
        print(f"{trace.parent.name}: {dict(counts)}, {seconds * 1e6:.3f} us; replay off by {replay}")
    with tarfile.open(folder / "dlrm/dlrm_kineto.tar.gz") as archive:
        archive.extractall(scratch, filter="data")
    report = imported(scratch, Path(scratch) / "dlrm_kineto")[0].report
    waiting, whole = (sum(each[name] for each in report["collectives"]) for name in ("waiting", "time"))
    late = [each["rank"] for each in report["devices"]["collectives"]]
    print(
        f"DLRM: {waiting / whole:.2%} waiting for {late}; replay off by {report['regions'][0]['replay']['error']:.2%}"
    )


def repeated_paraver(trace, times, scratch):
    first, *lines = gzip.decompress(trace.read_bytes()).decode().splitlines()
    duration, path = int(first.split(":")[2].removesuffix("_ns")), Path(scratch) / trace.stem
    with path.open("w") as out:
        print(first.replace(f":{duration}_ns", f":{duration * times}_ns"), file=out)
        for repeat in range(times):
            for fields in (line.split(":") for line in lines if not repeat or line[0] in TIME_FIELDS):
                for field in TIME_FIELDS.get(fields[0], ()):
                    fields[field] = str(int(fields[field]) + repeat * duration)
                print(":".join(fields), file=out)
    shutil.copy(trace.with_name(trace.stem).with_suffix(".pcf"), scratch)
    return path


def repeated_kineto(trace, times, scratch):
    whole, path = json.loads(gzip.decompress(trace.read_bytes())), Path(scratch) / "long.json"
    events = [each for each in whole["traceEvents"] if each["ph"] == "X"]
    length = max(each["ts"] + each["dur"] for each in events) - min(each["ts"] for each in events)
    with path.open("w") as out:
        out.write('{"traceEvents": [')
        for repeat in range(times):
            out.write("," * bool(repeat) + json.dumps(whole["traceEvents"], indent=1)[1:-1])
            for each in events:
                each["ts"] += length
                each.get("args", {}).update(
                    {"correlation": each["args"]["correlation"] + 10**7}
                    if "correlation" in each.get("args", {})
                    else {}
                )
        out.write("]}")
    return path


def read_only(path):
    """The seconds until every record has become an event."""
    start = time.perf_counter()
    recording = open_trace([path], Config(), lambda share: None).recording
    while not recording.is_over:
        recording.advance(int(min(recording.due, LONGEST)))
    return time.perf_counter() - start


def timed(*command):
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def speed(folder, scratch, hta):
    kineto = next(folder.glob("hta/ns_resolution_trace/*.gz"))
    large = [
        repeated_paraver(folder / "epoch/epoch_8proc.prv.gz", 30, scratch),
        repeated_paraver(folder / "imagemagick/omp4.prv.gz", 10, scratch),
        repeated_kineto(kineto, 10, scratch),
    ]
    for path in large:  # before this process grows, since a child's peak begins as its parent's
        _, _, seconds, peak = imported(scratch, path)
        print(
            f"{path.name}, {path.stat().st_size / 1e6:.0f} MB: imported in {seconds:.1f} s and {peak:.0f} MB",
            flush=True,
        )
    for path in large[:2]:
        timed("gzip", "-1", "--keep", path)
        pairs = [(read_only(path), timed("gzip", "-dc", f"{path}.gz")) for _ in range(3)]
        rate, ratio = (
            path.stat().st_size / 1e6 / median(ours for ours, _ in pairs),
            median(a / b for a, b in pairs),
        )
        print(f"{path.name}: read at {rate:.0f} MB/s, in {ratio:.1f} times the time of gzip -d", flush=True)
    if hta:
        pairs = [
            (read_only(kineto), float(jobs.run([hta, "-c", HTA, kineto.parent]).stdout.split()[-1]))
            for _ in range(3)
        ]
        seconds, ratio = median(ours for ours, _ in pairs), median(theirs / ours for ours, theirs in pairs)
        print(f"Kineto: read in {seconds:.2f} s, {ratio:.1f} times as fast as HTA")


def size(_, scratch, __):
    """Made-up traces with few records, but of many ranks or many hours."""
    profile, folder = Profile(), Path(scratch)
    profile.launch("gemm", 0, 10, 36_000_000_000)
    cases = {
        "one kernel of 10 hours": lambda: profile.save(folder),
        "4,096 ranks": lambda: save_paraver(folder, ring([[MS] * 4096] * 3)),
        "4,096 uneven ranks for 12 hours": lambda: save_paraver(
            folder, ring([[(10_000 + rank) * 1000 * MS for rank in range(4096)]] * 3)
        ),
        "16,384 ranks": lambda: save_paraver(folder, ring([[MS] * 16384] * 3)),
    }
    for name, save in cases.items():
        _, _, seconds, peak = imported(scratch, path := save())
        print(
            f"{name}, {path.stat().st_size / 1e6:.0f} MB: imported in {seconds:.1f} s and {peak:.0f} MB",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hta")
    parser.add_argument("parts", nargs="*", default=["speed", "size", "answers"])
    options = parser.parse_intermixed_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            {"answers": answers, "speed": speed, "size": size}[part](options.folder, scratch, options.hta)


if __name__ == "__main__":
    main()
