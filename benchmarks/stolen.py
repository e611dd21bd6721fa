"""What our processes take from a job that has a rank on every core, from interleaved plain and traced runs.

python -m benchmarks.stolen [--seconds 120] [--stages 4] [--pairs 3] [--keep FOLDER]
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import onlinetrace
from tests.support import jobs

BEHAVIOURS = 3
MOST_MISJUDGED, LATEST_END = 0.003, 1.5


def run(command):
    """The share that the ranks lost, and the seconds to the job's end from their last word and from its launch."""
    launched = time.monotonic()
    with jobs.start(command) as job:
        words, printed = job.stdout.readline().split(), time.monotonic()
        errors = job.communicate()[1]
    assert job.returncode == 0, errors
    return float(words[words.index("lost") + 1]), time.monotonic() - printed, time.monotonic() - launched


def describe(report):
    errors = [region["error"] for region in report["regions"] if region["kind"] == "representative"]
    losses = [f"{loss['kind']} {loss['share']:.1%}" for loss in report["verdict"]["losses"]]
    outliers = [region["outlier"] for region in report["regions"] if region["kind"] == "outlier"]
    return (
        f"stages {' '.join(str(stage['behaviour']) for stage in report['stages'])}; "
        f"regions {' '.join(f'{100 * error:.2f}' for error in errors)} points off; "
        f"outliers {[(round(each['start'], 1), round(each['excess'], 3)) for each in outliers]}; "
        f"warnings {[warning['code'] for warning in report['warnings']]}\n"
        f"  {report['overhead']['memory_per_host'] / 1e6:.0f} MB; skipped {report['overhead']['skipped']}\n"
        f"  {report['verdict']['sentence']} {losses}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--stages", type=int, default=4)
    parser.add_argument("--plain-seconds", type=float, help="if the plain runs are to be shorter")
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the run folders")
    options = parser.parse_args()
    ranks, added, sound = len(os.sched_getaffinity(0)), [], True
    with tempfile.TemporaryDirectory() as scratch:
        program = jobs.build(Path(__file__).parent / "programs" / "stolen.c", scratch)
        for pair in range(options.pairs):
            folder = Path(options.keep or scratch, f"run-{pair}")
            launchers = [
                ("plain", [*jobs.mpirun(ranks), program, options.plain_seconds or options.seconds]),
                ("traced", jobs.traced(ranks, folder, program, options.seconds)),
            ]
            runs = {
                name: run([*launcher, options.stages])
                for name, launcher in launchers[:: -1 if pair % 2 else 1]
            }
            report = onlinetrace.open(folder).report
            (plain, _, plain_wall), (traced, end, wall) = runs["plain"], runs["traced"]
            said, cost = report["overhead"]["slowdown"], report["overhead"]
            # A shorter plain run is carried on at its own pace.
            plain_wall += (options.seconds - (options.plain_seconds or options.seconds)) * (1 + plain)
            outside = (wall - plain_wall) / options.seconds
            added.append(traced - plain)
            print(
                f"lost {plain:.2%} plain and {traced:.2%} traced; overhead.slowdown {said:.2%}, "
                f"and {outside:.2%} from outside; took {cost['taken']:.2f} s of {cost['allowed']:.2f}; "
                f"ended {end:.2f} s after its ranks\n  {describe(report)}",
                flush=True,
            )
            found = len({stage["behaviour"] for stage in report["stages"]}) == min(options.stages, BEHAVIOURS)
            sound &= found and abs(said - outside) <= MOST_MISJUDGED and end <= LATEST_END
    allowed = 0.0021 + 0.225 / options.seconds  # 0.4 points in 120 s, and 0.25 in 600 s
    print(f"added {100 * median(added):.2f} points (median), of {100 * allowed:.2f} allowed")
    sys.exit(0 if sound and median(added) <= allowed else "a target was missed")


if __name__ == "__main__":
    main()
