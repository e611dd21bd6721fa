"""Does `compare --fail-slower 5%` fail slower runs, and pass repeats? Needs Debian's openfoam and openfoam-examples."""

import itertools
from statistics import mean

from benchmarks.across_common import PROGRAMS, Campaign, conclude
from benchmarks.workloads import prepare_pitzdaily
from onlinetrace.compare.gate import is_slower
from onlinetrace.compare.reading import StoredRun
from onlinetrace.compare.two_runs import compare
from tests.support.jobs import WORKLOADS, build, need, run, traced

ALLOWED = 0.05
REPEATS = {"lammps": (12, 4), "openfoam": (12, 4), "varying": (3, 2)}  # as it is, and made slower


def commands(scratch):
    """By application and whether it is slower: the command, and its folder."""
    lammps = [need("lmp"), "-in", WORKLOADS / "lammps-steady.in", "-log", "none", "-var", "cells", 10]
    varying = build(PROGRAMS / "varying.c", scratch)
    found = {}
    for slower, (steps, split, factor) in enumerate([(8000, 50, 1), (9600, 72, 1.1)]):
        case = scratch / f"split-{split}"
        found["lammps", slower] = [*lammps, "-var", "steps", steps], scratch
        found["openfoam", slower] = prepare_pitzdaily(case, split, 120), case
        found["varying", slower] = [varying, 2000, factor], scratch
    return found


def judge(pairs):
    results = [compare([a], [b]) for a, b in pairs]
    failed = sum(is_slower(result, ALLOWED) for result in results)
    return failed / len(results), f"{failed} of {len(results)} fail"


def main():
    campaign = Campaign(__doc__)
    known = commands(campaign.scratch)
    counts = {(name, slower): REPEATS[name][slower] for name, slower in known}
    order = sorted((n / count, *kind, n) for kind, count in counts.items() for n in range(count))
    kinds = {f"{name}-{slower}-{n}": (name, slower) for _, name, slower, n in order}
    for name, output in campaign.missing(kinds):
        command, folder = known[kinds[name]]
        run(traced(2, output, *command), cwd=folder)

    checks = {}
    for application in REPEATS:
        same, slow = (
            [
                StoredRun(campaign.folder / name)
                for name, kind in kinds.items()
                if kind == (application, slower)
            ]
            for slower in (0, 1)
        )
        times, slow_times = ([one.elapsed for one in runs] for runs in (same, slow))
        false, of_repeats = judge(itertools.permutations(same, 2))
        found, of_slower = judge(itertools.product(same, slow))
        print(f"{application}: {min(times):.2f} to {max(times):.2f} s. Repeats: {of_repeats}.")
        print(f"  Made {mean(slow_times) / mean(times) - 1:.1%} slower: {of_slower}.")
        checks[f"{application}: at most 1 of 20 repeats fails"] = false <= 1 / 20
        checks[f"{application}: at least 9 of 10 slower runs fail"] = found >= 9 / 10
    conclude(checks)


if __name__ == "__main__":
    main()
