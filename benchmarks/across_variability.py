"""Does the context explain run times on a congested link? Making the test hosts needs root."""

import itertools
import random
from collections import Counter

from msgspec.structs import replace

from benchmarks.across_common import PROGRAMS, Campaign, ask, conclude
from onlinetrace.compare.model import learn
from onlinetrace.compare.reading import StoredRun
from onlinetrace.compare.run import Run
from onlinetrace.compare.two_runs import compare
from onlinetrace.report.wording.across import program_name
from tests.compare.competitor import competing
from tests.support.hosts import Hosts
from tests.support.jobs import RUN, build, run

LINK, LINK_BYTES = "200mbit", 25e6
# About 5 s on a quiet link. A much shorter run is mostly our start-up, and has no verdict on fairness.
STEPS = {"halo": 360, "pipeline": 600, "transpose": 180}
REPEATS, QUIET, MOST_LOAD, CONGESTED = 20, 5, 0.65, 0.4
SHUFFLES = 10


def plan():
    """Each run's name, and the share of the link that competing traffic asks for."""
    loads = [0.0] * (QUIET - 1) + [MOST_LOAD * n / (REPEATS - QUIET) for n in range(REPEATS - QUIET + 1)]
    runs = [(f"{kind}-{n:02}", load) for kind in STEPS for n, load in enumerate(loads)]
    random.Random(0).shuffle(runs)  # so that a busy spell of the machine does not go with the load
    return dict(runs)


def verdicts(loads):
    """How often `fair` has each value, for two quiet runs and for a quiet and a congested one."""
    quiet = [one for one, load in loads.items() if not load]
    busy = [one for one, load in loads.items() if load >= CONGESTED]
    alike, unlike = (
        Counter(compare([a], [b]).fair for a, b in pairs if a.program == b.program)
        for pairs in (itertools.combinations(quiet, 2), itertools.product(quiet, busy))
    )
    print(f"fair: two quiet {dict(alike)}; quiet and congested {dict(unlike)}")
    return alike, unlike


def shuffled(runs, seed):
    """The same contexts, with each program's times dealt out anew."""
    result = []
    for program in sorted({one.program for one in runs}, key=program_name):
        group = [one for one in runs if one.program == program]
        times = random.Random(f"{seed} {program_name(program)}").sample(
            [one.elapsed for one in group], len(group)
        )
        result += [
            Run(r.name, replace(r.report, elapsed=t), r.detail, r.sites)
            for r, t in zip(group, times, strict=True)
        ]
    return result


def main():
    campaign, loads = Campaign(__doc__), plan()
    program = build(PROGRAMS / "traffic.c", campaign.scratch)
    with Hosts(2, campaign.scratch, rate=LINK) as hosts:
        for name, output in campaign.missing(loads):
            kind, rate = name.partition("-")[0], loads[name] * LINK_BYTES
            with competing(hosts, [rate, rate * random.Random(name).uniform(0.5, 1)], name):
                run([*hosts.mpirun(), RUN, "--output", output, program, kind, STEPS[kind]], timeout=40)

    result = ask("variability", *(campaign.folder / name for name in loads))
    for row in result["programs"]:
        print(f"{row['program']}: {row['runs']} runs, {row['min']:.2f} to {row['max']:.2f} s")
    print("r:", {row["metric"]: round(row["r"], 2) for row in result["correlations"] if row["r"]})
    print("model:", result["model"] or result["declined"])
    runs = {StoredRun(campaign.folder / name): load for name, load in loads.items()}
    alike, unlike = verdicts(runs)
    controls = [learn(shuffled(list(runs), seed), []).scores for seed in range(SHUFFLES)]
    print("R² with shuffled times:", sorted(round(scores.r2, 2) for scores in controls))
    conclude(
        {
            "there is a model": result["model"] is not None,
            "two quiet runs are fair": set(alike) == {True},
            "a quiet and a congested run are unfair": set(unlike) == {False},
            "shuffled times give no model": all(scores.declined for scores in controls),
        }
    )


if __name__ == "__main__":
    main()
