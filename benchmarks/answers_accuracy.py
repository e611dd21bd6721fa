"""How right the answers are, on real jobs. Name the parts to run, or none for all (about 25 minutes).

python -m benchmarks.answers_accuracy [--keep FOLDER] [PART...]
"""

import argparse
import itertools
import re
import statistics
import tempfile
from pathlib import Path

from tests.support.hosts import Hosts
from tests.support.jobs import RUN, WORKLOADS, build, mpirun, need, run, traced
from tests.support.planted import SHAPES, SOURCE, faster_clusters, names_line, own_clock, predict, report_of

# Our own start takes a second or two from ranks that fill the cores, so jobs are long beside that.
ITERATIONS = 1500
REPEATS = 3


def base_run(scratch, name):
    folder = scratch / name
    if not folder.exists():
        run(traced(2, folder, scratch / "planted", name, ITERATIONS, *SHAPES[name].times))
    return folder


def efficiency(scratch):
    for name, shape in SHAPES.items():
        report = report_of(base_run(scratch, name))
        gap = max(abs(report["efficiency"][factor] - value) for factor, value in shape.efficiency().items())
        named = names_line(report["verdict"]["losses"][0]["place"], name)
        longer = report["elapsed"] / (ITERATIONS * shape.iteration / 1000) - 1
        print(
            f"{name}: {report['elapsed']:.1f} s, {longer:+.1%} against its construction; largest error of a "
            f"factor {gap:.4f}; planted line named first: {named}"
        )


def what_if(scratch):
    """Each change is then really made, and traced like its base."""
    path = report_of(base_run(scratch, "path"))
    changes = [
        ("path", faster_clusters(path, 16, 8), (2, 4, 2, 8)),
        ("path", faster_clusters(path, 4, 4), (16, 1, 2, 8)),
        ("path", ["--balanced"], (10, 10, 5, 5)),
        ("late", ["--compute", "2"], (10, 2.5, 2.5)),
    ]
    for name, options, times in changes:
        result = predict(base_run(scratch, name), *options)
        really = own_clock(traced(2, scratch / "changed", scratch / "planted", name, ITERATIONS, *times)).ran
        _compare(f"{name} {' '.join(options)} (from {result['measured']:.2f} s)", result["predicted"], really)


def bandwidth(scratch):
    job = [scratch / "planted", "bounce", 100, 20, 1000]
    with Hosts(2, scratch, rate="200mbit") as hosts:
        run([*hosts.mpirun(), RUN, "--output", scratch / "bounce", *job])
        hosts.limit("100mbit")
        really = own_clock([*hosts.mpirun(), *job]).ran
    # Of a frame's 1,514 bytes, 1,448 are the message's.
    result = predict(scratch / "bounce", "--bandwidth", f"{100 * 1448 / 1514:.1f}Mbit/s")
    _compare(f"bounce at half the bandwidth (from {result['measured']:.2f} s)", result["predicted"], really)


def signature(scratch):
    job = [scratch / "planted", "path", ITERATIONS, *SHAPES["path"].times]
    run(
        traced(2, scratch / "signed", "--signature", base_run(scratch, "path"), *job),
        env={"TIMES": "40 4 2 20"},
    )
    _signed(scratch / "signed")


def phase_model(scratch):
    run([WORKLOADS / "gromacs-water.sh", 7000], cwd=scratch)
    jobs = {
        "lammps-steady": _lammps("steady", 25_000),
        "lammps-phases": _lammps("phases", 6000),
        "gromacs": [need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-ntomp", 1, "-nobackup"],
    }
    for repeat, (name, job) in itertools.product(range(REPEATS), jobs.items()):
        folder = scratch / f"{name}-{repeat}"
        if not folder.exists():
            run(traced(2, folder, *job), cwd=scratch)
        report = report_of(folder)
        model, kinds = report["phase_model"], {each["id"]: each["kind"] for each in report["regions"]}
        print(
            f"{name}: {model['measured']:.1f} s; phase model {model['error']:+.2%}, with "
            f"{model['from_totals']:.1%} of it from the totals; errors of regions",
            *(f"{each['error']:.2%}" for each in report["regions"] if each["kind"] == "representative"),
        )
        # A change by a factor of 1, so that the engine really runs.
        for each in predict(folder, f"--cluster={report['clusters'][0]['id']}=1")["regions"]:
            print(
                f"  {kinds[each['id']]}: replayed {each['predicted'] / each['measured'] - 1:+.3%}, and with "
                f"typical costs {each['replay']['error']:+.2%}"
            )


def slow_link(scratch):
    job, base, plain = _lammps("steady", 40_000), scratch / "lammps-base", []
    run([*mpirun(2), RUN, "--output", base, *job])
    with Hosts(2, scratch, rate="1gbit") as hosts:
        for repeat in range(REPEATS):
            run([*hosts.mpirun(), RUN, "--output", scratch / f"slow-{repeat}", "--signature", base, *job])
            _signed(scratch / f"slow-{repeat}")
            plain.append(float(re.search(r"Loop time of (\S+)", run([*hosts.mpirun(), *job]).stdout)[1]))
    print(f"plain runs: {plain}, a spread of {(max(plain) - min(plain)) / statistics.median(plain):.1%}")


def _lammps(workload, steps):
    size = ["-var", "steps", steps, "-var", "cells", 10]
    return [need("lmp"), "-in", WORKLOADS / f"lammps-{workload}.in", "-log", "none", *size]


def _signed(folder):
    report = report_of(folder)
    predicted = report["predicted"]
    when = f"signature after {predicted['at'] / report['elapsed']:.1%} (base {predicted['base_time']:.2f} s)"
    _compare(when, predicted["time"], report["elapsed"])


def _compare(what, predicted, really):
    print(f"{what}: predicted {predicted:.2f} s, really {really:.2f} s, error {predicted / really - 1:+.1%}")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (efficiency, what_if, bandwidth, signature, phase_model, slow_link)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", type=Path, help="keep the runs in this folder, and reuse its base runs")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).absolute()
        scratch.mkdir(exist_ok=True)
        build(SOURCE, scratch)
        for name in options.parts or parts:
            parts[name](scratch)
