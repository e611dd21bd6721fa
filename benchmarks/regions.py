"""Stages, region error, trace reduction and time to the first region, on LAMMPS and GROMACS.

    python -m benchmarks.regions phases --ranks 8 --runs 5

The budget is a tenth of the full trace, whose size comes from a --full run of a fifth of the steps.
"""

import argparse
import re
import tempfile
from itertools import accumulate
from pathlib import Path

import onlinetrace
from benchmarks import workloads
from tests.support.jobs import bytes_under, run, traced

SIZING_PART = 0.2


def measure(options, folder, name, *flags, part=1):
    output = folder / f"{name}.out"
    if not output.exists():
        command = traced(options.ranks, folder / name, *flags, *workloads.application(options, folder, part))
        result = run(command, cwd=folder, timeout=3600)
        output.write_text(result.stdout + result.stderr)
    return onlinetrace.open(folder / name).report, output.read_text()


def describe(report, output, full_bytes, used):
    stages, kept = (
        report["stages"],
        [region for region in report["regions"] if region["kind"] == "representative"],
    )
    # LAMMPS times its loops. Counting back from the end leaves out its set-up, which it does not time.
    loops = [float(seconds) for seconds in re.findall(r"Loop time of (\S+)", output)]
    true = [report["elapsed"] - tail for tail in accumulate(loops[:0:-1])][::-1]
    found = [stage["start"] for stage in stages[1:]]
    miss = max((abs(a - b) for a, b in zip(true, found, strict=False)), default=0)
    first = min((region["first_kept"] for region in kept if region["first_kept"]), default=float("nan"))
    errors = " ".join(f"{100 * region['error']:.2f}" for region in kept)
    return (
        f"{report['elapsed']:6.1f} s  stages {' '.join(str(stage['behaviour']) for stage in stages):9}"
        f"boundaries {miss:4.2f} s off  errors {errors:16}"
        f"first region at {first:.1f} s  {sum(r['bytes'] for r in kept) / sum(r['events'] for r in kept):.1f} B/call  "
        f"trace/ {used / report['budget']:.0%} of budget, 1/{full_bytes / used:.0f} of full"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    workloads.add_options(parser)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--budget", help="instead of a tenth of the full trace")
    options = parser.parse_args()
    folder = (options.keep or Path(tempfile.mkdtemp())).resolve()
    folder.mkdir(exist_ok=True)
    sizing, _ = measure(options, folder, "full", "--full", part=SIZING_PART)
    (whole,) = sizing["regions"]
    full_bytes = whole["bytes"] / SIZING_PART
    print(f"full trace: {full_bytes / 1e6:.2f} MB, {whole['bytes'] / whole['events']:.1f} bytes a call")
    for number in range(options.runs):
        name = f"run-{number}"
        report, output = measure(
            options, folder, name, "--budget", options.budget or f"{full_bytes / 10:.0f}B"
        )
        print(describe(report, output, full_bytes, bytes_under(folder / name / "trace")), flush=True)


if __name__ == "__main__":
    main()
