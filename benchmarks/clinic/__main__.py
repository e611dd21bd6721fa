"""Whether the report's first action is the right one, and gains what it says.

    python -m benchmarks.clinic --openblas DIR [--keep FOLDER] [--only NAME...]

Each pair is an ordinary fault and its fix. The faulty job is traced, and the report's first loss is compared with the
fault's kind and place, and with the saving: 1 - fixed / faulty, from the medians of interleaved untraced runs.
Each healthy job is traced twice, and should not be told to change its code.

The cases are sized for two cores, with Open MPI and the reference BLAS as the system's defaults. They need MPICH,
gfortran, mpi4py, and Debian's LAMMPS, GROMACS, OpenFOAM, Quantum ESPRESSO and HPCC.
"""

import argparse
import contextlib
import shutil
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import median

from benchmarks.clinic.cases import HEALTHY, PAIRS
from benchmarks.clinic.model import Job, Pair
from benchmarks.clinic.running import Bench, CaseError, Report, Site
from benchmarks.clinic.scoring import Scorecard

HEALTHY_RUNS = 2
LEAST_SAVING = 0.12  # a smaller one is hard to tell from noise


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.clinic",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="NAME", help="names, patterns such as 'heat-*', or kinds")
    add(
        "--openblas",
        type=Path,
        metavar="DIR",
        help="the folder of OpenBLAS's libblas.so.3 and liblapack.so.3",
    )
    add("--rounds", type=int, default=3, metavar="N", help="untraced runs of each fault and fix; default: 3")
    add("--repeats", type=int, default=1, metavar="N", help="traced runs of each fault; the first is scored")
    add(
        "--keep",
        type=Path,
        metavar="FOLDER",
        help="a later call goes on from the builds, times and runs here",
    )
    add("--retrace", action="store_true", help="make the kept traced runs anew")
    add("--untraced", action="store_true", help="only build and time the cases")
    add("--lock", type=Path, metavar="FILE", help="hold this during each job, as flock(1) does")
    options = parser.parse_args()
    if min(options.rounds, options.repeats) < 1:
        parser.error("--rounds and --repeats must be at least 1")
    if options.openblas:
        options.openblas = options.openblas.resolve()
        if not all((options.openblas / name).exists() for name in ("libblas.so.3", "liblapack.so.3")):
            parser.error(f"{options.openblas} lacks libblas.so.3 or liblapack.so.3")
    kinds = {pair.name: pair.kind for pair in PAIRS} | dict.fromkeys(HEALTHY, "healthy")
    options.names = set()
    for pattern in options.only:
        matching = {name for name, kind in kinds.items() if pattern == kind or fnmatchcase(name, pattern)}
        if not matching:
            parser.error(f"no case matches {pattern}. The cases are {', '.join(kinds)}")
        options.names |= matching
    return options


def lacking(bench: Bench, *jobs: Job) -> str | None:
    """What one of the jobs needs, and this machine does not have."""
    for job in jobs:
        if "$OPENBLAS" in job.environment.values() and not bench.openblas:
            return "--openblas"
        for program in (*job.launcher.split()[:1], job.command.split()[0]):
            if not program.startswith(("./", "$")) and not shutil.which(program):
                return program
    return None


def timed(sites: list[Site], rounds: int) -> list[float]:
    """The median seconds of each site, over all its kept runs. Those that are missing are made in turns."""
    for done in range(rounds):
        for site in sites:
            if len(site.times()) <= done:
                site.time_once()
    return [median(site.times()) for site in sites]


def traced(site: Site, runs: int, anew: bool) -> list[Report]:
    if anew:
        site.forget_traces()
    return [site.report(number) for number in range(1, runs + 1)]


def examine_pair(pair: Pair, bench: Bench, folder: Path, options: argparse.Namespace, card: Scorecard) -> str:
    faulty, fixed = Site(bench, pair.faulty, folder / "faulty"), Site(bench, pair.fixed, folder / "fixed")
    before, after = timed([faulty, fixed], options.rounds)
    saving = 1 - after / before
    note = f"  (under {LEAST_SAVING:.0%}: a weak case on this machine)" if saving < LEAST_SAVING else ""
    if options.untraced:
        return f"{pair.kind:<15}{before:>6.2f} s{after:>6.2f} s{saving:>8.1%}{note}"
    return card.add_pair(pair, saving, traced(faulty, options.repeats, options.retrace)) + note


def examine_healthy(
    job: Job, bench: Bench, folder: Path, options: argparse.Namespace, card: Scorecard
) -> str:
    site = Site(bench, job, folder)
    if options.untraced:
        return f"{'nothing':<15}{timed([site], 1)[0]:>6.2f} s"
    return card.add_healthy(traced(site, HEALTHY_RUNS, options.retrace))


def examine(options: argparse.Namespace, folder: Path) -> bool:
    """Prints a line for each case, then the scorecard. Returns whether all ran and all targets are met."""
    bench, card, all_ran = Bench(options.openblas, options.lock), Scorecard(), True
    columns = f"{'faulty':>8}{'fixed':>8}" if options.untraced else f"{'got':<15}{'range':>14}"
    print(f"{'case':<22}{'true kind':<15}{columns}{'saving':>8}")
    for name, case in ({pair.name: pair for pair in PAIRS} | HEALTHY).items():
        if name not in options.names:
            continue
        is_pair = isinstance(case, Pair)
        try:
            if missing := lacking(bench, *((case.faulty, case.fixed) if is_pair else (case,))):
                line = f"skipped: it needs {missing}"
            elif is_pair:
                line = examine_pair(case, bench, folder / name, options, card)
            else:
                line = examine_healthy(case, bench, folder / name, options, card)
        except CaseError as error:
            line, all_ran = f"FAILED: {error}", False
            if is_pair:
                card.add_failed_pair()
            else:
                card.add_failed_healthy(HEALTHY_RUNS)
        print(f"{name:<22}{line}", flush=True)
    return (options.untraced or card.show()) and all_ran


def main() -> None:
    options = parse_options()
    with contextlib.nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if examine(options, Path(folder).resolve()) else 1)


if __name__ == "__main__":
    main()
