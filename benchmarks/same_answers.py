"""Whether the default overhead limit gives the answers of `--overhead unlimited`, with a rank on every core.

python -m benchmarks.same_answers phases|gromacs|full_host [--runs 10] [--references 3] [--keep FOLDER]

Runs without a limit are spread among the others. The reference for each answer is their commonest.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import onlinetrace
from benchmarks import full_host, workloads
from tests.support import jobs

SIZES = {"phases": {"steps": 7000, "cells": 10}, "gromacs": {"steps": 4000, "cells": 0}}
MAIN_CLUSTER = 0.05  # of the computing; smaller ones come and go between any two runs


def trace(workload, folder, *our_options):
    if workload == "full_host":
        full_host.on_full_cores(folder, SimpleNamespace(ranks=64, seconds=20, iteration=0.006), *our_options)
    else:
        command = workloads.application(SimpleNamespace(workload=workload, **SIZES[workload]), folder.parent)
        ranks = len(os.sched_getaffinity(0))
        jobs.run(jobs.traced(ranks, folder, *our_options, *command), cwd=folder.parent)


def answers(report):
    losses = report["verdict"]["losses"]
    return {
        "stages": tuple(stage["behaviour"] for stage in report["stages"]),
        "clusters": sum(cluster["share"] >= MAIN_CLUSTER for cluster in report["clusters"]),
        "outliers": sum(region["kind"] == "outlier" for region in report["regions"]),
        "first loss": losses[0]["kind"] if losses else None,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=[*SIZES, "full_host"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--references", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the runs; a later call goes on from them")
    options = parser.parse_args()
    scratch = (options.keep or Path(tempfile.mkdtemp())).resolve()
    scratch.mkdir(exist_ok=True)
    order = sorted(
        ((number + 0.5) / count, limit, number)
        for limit, count in (("default", options.runs), ("unlimited", options.references))
        for number in range(count)
    )
    results = {"default": [], "unlimited": []}
    for _, limit, number in order:
        if not (folder := scratch / f"{options.workload}-{limit}-{number}").exists():
            trace(options.workload, folder, *(("--overhead", limit) if limit == "unlimited" else ()))
        report = onlinetrace.open(folder).report
        errors = [100 * region["error"] for region in report["regions"] if region["kind"] == "representative"]
        results[limit].append(answers(report) | {"is close": max(errors, default=100) <= 1})
        print(
            f"{limit}: {answers(report)}; regions {' '.join(f'{error:.2f}' for error in errors)} points off; "
            f"took {report['overhead']['taken']:.2f} s of {report['elapsed']:.0f} s",
            flush=True,
        )
    for name in answers(report):
        usual, agreeing = Counter(run[name] for run in results["unlimited"]).most_common(1)[0]
        same = sum(run[name] == usual for run in results["default"])
        print(
            f"{name}: {same} of {options.runs} give {usual}, as do {agreeing} of {options.references} unlimited"
        )
    print(f"regions within a point: {sum(run['is close'] for run in results['default'])} of {options.runs}")


if __name__ == "__main__":
    main()
