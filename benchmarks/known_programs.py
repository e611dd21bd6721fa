"""How near the answers on short real jobs are to their construction, or to the application's own timers.

    python -m benchmarks.known_programs [PART...]

It needs a quiet machine, and takes about two minutes. The tests have the same cases on a fake clock.
"""

import argparse
import re
import tempfile
from pathlib import Path

from benchmarks.across_common import conclude
from tests.support.applications import gromacs, lammps
from tests.support.jobs import ROOT, build
from tests.support.running import ask, line_with, trace

TESTS = ROOT / "tests"
# Our own start takes half a second of a core from these jobs, which last for about five.
POINTS = 0.03


def near(what, measured, truth, within=POINTS):
    return f"{what}: {measured:.3f} is within {within} of {truth:.3f}", abs(measured - truth) <= within


def causes(scratch):
    program = build(Path(__file__).with_name("programs") / "causes.c", scratch)
    for shape, kind, seconds in [
        ("spread", "imbalance", 1.5),
        ("pools", "imbalance", 1.2),
        ("start", "serial", 1),
        ("end", "serial", 1),
    ]:
        folder, report, ran = trace(scratch, program, shape, name=shape)
        first, gain = report["verdict"]["losses"][0], seconds / float(ran)
        yield f"{shape}: the first loss is {kind}", first["kind"] == kind
        yield near(f"{shape}: its gain", first["gain"], gain)
        yield near(f"{shape}: --balanced", 1 - 1 / ask("predict", folder, "--balanced")["speedup"], gain)
    _, report, ran = trace(scratch, program, "output", name="output")
    output = report["recurring"][0]
    yield "output: it comes 8 times, every 100 iterations", (output["count"], output["every"]) == (8, 100)
    yield near("output: its share", output["share"], 1.6 / float(ran))


def structure(scratch):
    source = TESTS / "online" / "programs" / "known.c"
    program = build(source, scratch)
    stages = trace(scratch, program, "late", 20, name="late").report["stages"]
    yield "a behaviour in the last fifth is found", [stage["behaviour"] for stage in stages] == [1, 2]
    report = trace(scratch, program, "hiccup", 5, name="hiccup").report
    worst = report["slow_iterations"][0]
    is_named = worst["rank"] == 1 and line_with(source, "before the slow burst") in worst["code"]
    yield "one slow iteration in 5,000 is named and kept", is_named and worst["region"] is not None
    yield "it makes no stage", len(report["stages"]) == 1
    regions = trace(scratch, program, "master", 4, name="master", ranks=4).report["regions"]
    yield "a master with workers settles", any(region["stable"] for region in regions)


def functions(scratch):
    """Rank 1 takes five times as long in force as in move."""
    folder = trace(scratch, build(TESTS / "code" / "programs" / "deep.c", scratch, "-O2"), 400).folder
    for name, length in ("force", 5), ("move", 1):
        speedup = ask("predict", folder, "--function", f"{name}=2")["speedup"]
        yield near(f"what a {name} twice as fast saves", 1 - 1 / speedup, length / 2 / 6)


def applications(scratch):
    _, report, printed = trace(scratch, *lammps(2000, cells=12), name="lammps", ranks=1)
    timers = dict(re.findall(r"(?m)^(\w+) +\|[^|]*\|[^|]*\|[^|]*\|[^|]*\| *([\d.]+)$", printed))
    for timer, scope in ("Pair", "::PairLJCut::compute"), ("Neigh", "::NPair"):
        share = sum(function["share"] for function in report["functions"] if scope in function["name"])
        yield near(f"LAMMPS: {timer}", share, float(timers[timer]) / 100)

    (scratch / "pme").mkdir()
    report, timers = gromacs(scratch / "pme", 1000, 2, "-ntomp", 1, "-npme", 1)
    waits = [timers["Send X to PME"] + timers["Wait + Recv. PME F"], timers["PME wait for PP"]]
    for group, waited in zip(report["groups"], waits, strict=True):
        in_mpi = 1 - group["efficiency"]["parallel"]
        yield near(f"GROMACS: the waiting of rank {group['ranks']}", in_mpi, waited / report["elapsed"])

    (scratch / "threads").mkdir()
    report, timers = gromacs(scratch / "threads", 1000, 1, "-ntomp", 2)
    force = report["openmp"]["regions"][0]["time"]
    yield near(
        "GROMACS: its largest parallel region", force / timers["Total"], timers["Force"] / timers["Total"]
    )


def main():
    parts = {part.__name__: part for part in (causes, structure, functions, applications)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    names, checks = parser.parse_args().parts or list(parts), {}
    if unknown := set(names) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            checks |= dict(parts[name](Path(scratch)))
    conclude(checks)


if __name__ == "__main__":
    main()
