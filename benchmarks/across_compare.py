"""Does `compare` find a planted slowdown after a rebuild, and keep quiet about repeats of one program?"""

import itertools

from benchmarks.across_common import PROGRAMS, Campaign, conclude
from onlinetrace.compare.reading import StoredRun
from onlinetrace.compare.two_runs import compare
from tests.support.jobs import WORKLOADS, build, need, run, traced

REPEATS = {"paced": 6, "slowed": 3, "lammps": 20}
STEPS = 1500
SOLVE_US, SLOWDOWN, SOLVE_CODE = 5000, 0.2, "paced.c:509-511"
LAMMPS = ("-log", "none", "-var", "cells", 10, "-var", "steps", 10_000)


def changed_much(row):
    """Only a cluster with a hundredth of a run, here some 150 ms, is named in the verdict."""
    return row.different and row.b.time > 0.15


def main():
    campaign = Campaign(__doc__)
    (moved := campaign.scratch / "moved").mkdir()
    commands = {
        "paced": [build(PROGRAMS / "paced.c", campaign.scratch), STEPS, SOLVE_US],
        "slowed": [build(PROGRAMS / "paced.c", moved, "-DMOVED", "-O2"), STEPS, SOLVE_US * (1 + SLOWDOWN)],
        "lammps": [
            need("lmp"),
            "-in",
            WORKLOADS / "lammps-steady.in",
            *LAMMPS,
        ],
    }
    names = [f"{kind}-{n}" for n in range(max(REPEATS.values())) for kind in REPEATS if n < REPEATS[kind]]
    for name, output in campaign.missing(names):
        run(traced(2, output, *commands[name.partition("-")[0]]))
    runs = {
        kind: [StoredRun(campaign.folder / f"{kind}-{n}") for n in range(REPEATS[kind])] for kind in REPEATS
    }

    results = [compare([a], [b], runs["paced"]) for a, b in itertools.product(runs["paced"], runs["slowed"])]
    checks = {}
    for fair in (True, False):
        firsts = [result.clusters[0] for result in results if (result.fair is True) == fair]
        named = [row for row in firsts if row.different and SOLVE_CODE in row.code[0]]
        close = sum(abs(row.change - SLOWDOWN) <= 0.03 for row in named)
        print(
            f"planted, {len(firsts)} {'fair' if fair else 'other'} pairs: named in {len(named)}, within 3 "
            f"points in {close}:",
            *sorted(f"{row['change']:.1%}" for row in named),
        )
        if fair:
            checks["fair pairs name the slowed cluster"] = 0 < len(named) == len(firsts)
            checks["its size is within 3 points"] = 0 < close == len(firsts)
    for kind in ("paced", "lammps"):
        pairs = itertools.combinations(runs[kind], 2)
        results = [compare([a], [b], [run for run in runs[kind] if run not in (a, b)]) for a, b in pairs]
        times = [run.elapsed for run in runs[kind]]
        widths = sorted(r.interval[1] / r.speedup - 1 for r in results if r.interval)
        different = sum(result.different is not False for result in results)
        blamed = sum(any(map(changed_much, result.clusters)) for result in results)
        print(
            f"{kind}: {min(times):.2f} to {max(times):.2f} s; of {len(results)} pairs, {different} called "
            f"different and {blamed} with a changed cluster; median interval ±{widths[len(widths) // 2]:.1%}"
        )
        checks[f"repeats of {kind} differ at most 1 time in 10"] = different <= len(results) / 10
    conclude(checks)


if __name__ == "__main__":
    main()
