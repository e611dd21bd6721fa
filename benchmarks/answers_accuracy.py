"""How right the answers are, on real jobs. Name the parts to run, or none for all (about 6 minutes).

python -m benchmarks.answers_accuracy [--keep FOLDER] [PART...]
"""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

from tests.support.hosts import Hosts
from tests.support.jobs import RUN, WORKLOADS, build, mpirun, need, run, traced
from tests.support.planted import SHAPES, SOURCE, faster_clusters, names_line, own_clock, predict, report_of

ITERATIONS = 500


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
        print(f"{name}: largest error of a factor {gap:.4f}; planted line named first: {named}")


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
        really, _ = own_clock(traced(2, scratch / "changed", scratch / "planted", name, ITERATIONS, *times))
        _compare(f"{name} {' '.join(options)} (from {result['measured']:.2f} s)", result["predicted"], really)


def bandwidth(scratch):
    job = [scratch / "planted", "bounce", 100, 20, 1000]
    with Hosts(2, scratch, rate="200mbit") as hosts:
        run([*hosts.mpirun(), RUN, "--output", scratch / "bounce", *job])
        hosts.limit("100mbit")
        really, _ = own_clock([*hosts.mpirun(), *job])
    # Of a frame's 1,514 bytes, 1,448 are the message's.
    result = predict(scratch / "bounce", "--bandwidth", f"{100 * 1448 / 1514:.1f}Mbit/s")
    _compare(f"bounce at half the bandwidth (from {result['measured']:.2f} s)", result["predicted"], really)


def signature(scratch):
    job = [scratch / "planted", "path", ITERATIONS, 40, 4, 2, 20]
    run(traced(2, scratch / "signed", "--signature", base_run(scratch, "path"), *job))
    _signed(scratch / "signed")


def phase_model(scratch):
    run([WORKLOADS / "gromacs-water.sh", 3000], cwd=scratch)
    jobs = {
        "lammps-steady": _lammps("steady", 10_000),
        "lammps-phases": _lammps("phases", 2500),
        "gromacs": [need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-ntomp", 1, "-nobackup"],
    }
    for name, job in jobs.items():
        if not (scratch / name).exists():
            run(traced(2, scratch / name, *job), cwd=scratch)
        model = report_of(scratch / name)["phase_model"]
        replays = ", ".join(f"{each['replay']['error']:+.2%}" for each in predict(scratch / name)["regions"])
        print(
            f"{name}: {model['measured']:.1f} s; phase model {model['error']:+.2%}, with "
            f"{model['from_totals']:.1%} of it from the totals; unchanged replays {replays}"
        )


def slow_link(scratch):
    job = _lammps("steady", 6000)
    run([*mpirun(2), RUN, "--output", scratch / "lammps-base", *job])
    with Hosts(2, scratch, rate="1gbit") as hosts:
        run(
            [*hosts.mpirun(), RUN, "--output", scratch / "slow", "--signature", scratch / "lammps-base", *job]
        )
        _signed(scratch / "slow")
        outputs = [run([*hosts.mpirun(), *job]).stdout for _ in range(3)]
    plain = [float(re.search(r"Loop time of (\S+)", output)[1]) for output in outputs]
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
