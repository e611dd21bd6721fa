"""Whether our functions' shares are those of perf and py-spy, which watch the same run.

    python -m benchmarks.profiles [CASE...] [--seconds 15] [--refused]

The reference takes 499 samples a second, and perf unwinds 64 kB of each stack. That writes 33 MB for each second
of CPU time to the temporary folder. profile_references.py brings the samples to our conventions: the kernel's time
goes to the function that entered it, and MPI's start, end and communication are left out. Addresses without a
symbol, aliases and inlined functions are named by our own reader, so those names are not checked.

The ten functions with most own time are compared, and the reference's five largest other callers. A share passes
within 2 points, or within the sum of both 95% errors. At least 98% of our stacks must reach their thread's start.
"""

import argparse
import contextlib
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import profile_references as references
from benchmarks.workloads import prepare_pitzdaily
from tests.support import jobs

PROGRAMS = Path(__file__).resolve().parent / "programs"
UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none"}
LARGEST, CALLERS = 10, 5
TOLERANCE, LEAST_WHOLE = 0.02, 0.98
# Roughly. OpenFOAM has no limit on its wall time, and pw.x exits with an error at its own.
STEPS_A_SECOND = {"openfoam": 20, "espresso": 2}
ENDLESS = 10**8  # steps


def require(*programs):
    path = f"{os.environ['PATH']}:{jobs.BIN}"
    if missing := [program for program in programs if not shutil.which(program, path=path)]:
        sys.exit(f"This benchmark needs {', '.join(missing)}. Install what is missing, or add it to PATH.")


def lammps(folder, seconds):
    """Like the other cases, this fills the new folder and returns the command to be run there."""
    folder.mkdir()
    steady = (jobs.WORKLOADS / "lammps-steady.in").read_text()
    (folder / "lammps.in").write_text(f"timer timeout {seconds} every 100\n{steady}")
    return ["lmp", "-in", "lammps.in", "-log", "none", "-var", "steps", ENDLESS]


def gromacs(folder, seconds):
    folder.mkdir()
    jobs.run(["sh", jobs.WORKLOADS / "gromacs-water.sh", ENDLESS], cwd=folder)
    threads = ["-ntomp", 2, "-pin", "off"]
    return ["gmx_mpi", "mdrun", "-s", "water.tpr", "-notunepme", *threads, "-maxh", seconds / 3600]


def openfoam(folder, seconds):
    return prepare_pitzdaily(folder, 50, STEPS_A_SECOND["openfoam"] * seconds)


def espresso(folder, seconds):
    folder.mkdir()
    steps = str(STEPS_A_SECOND["espresso"] * seconds)
    (folder / "silicon.in").write_text((PROGRAMS / "silicon.in").read_text().replace("STEPS", steps))
    return ["pw.x", "-in", "silicon.in"]


def python(folder, seconds):
    folder.mkdir()
    return [sys.executable, PROGRAMS / "particles.py", seconds]


# How to prepare a case, its ranks, their threads, and the programs that it needs: the ranks' own first.
CASES = {
    "lammps": (lammps, 2, 1, ["lmp", "perf"]),
    "gromacs": (gromacs, 1, 2, ["gmx_mpi", "gmx", "perf"]),
    "openfoam": (openfoam, 2, 1, ["simpleFoam", "blockMesh", "perf"]),
    "espresso": (espresso, 2, 1, ["pw.x", "perf"]),
    "python": (python, 1, 1, ["py-spy"]),
}


def await_ranks(job, program, count):
    """The ranks, as soon as all have become the application. None if the job ends first."""
    while job.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            ranks = [one for one in psutil.Process(job.pid).children(recursive=True) if one.name() == program]
            if len(ranks) == count:
                return ranks
        time.sleep(0.005)
    return None


def watch(case, folder, seconds, prefix):
    """Run a case into folder/run, and return the reference's stacks."""
    prepare, count, threads, programs = CASES[case]
    command = [*jobs.mpirun(count), *prefix, jobs.RUN, "--output", "run", *prepare(folder, seconds)]
    environment = {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"} | (
        UNBOUND if count == 1 else {}
    )
    data, log, pid_file = folder / "reference.data", folder / "output", folder / "pid"
    with (
        log.open("w") as output,
        jobs.start(command, cwd=folder, env=environment, stdout=output, stderr=output) as job,
    ):
        try:
            if case == "python":
                while job.poll() is None and not pid_file.exists():
                    time.sleep(0.005)
                if pid_file.exists():
                    with references.py_spy_attached(int(pid_file.read_text()), data):
                        job.wait()
            elif ranks := await_ranks(job, programs[0], count):
                with references.perf_attached(ranks, data):
                    job.wait()
        finally:
            job.terminate()
    if job.returncode or not data.exists() or not (folder / "run" / "report.json").exists():
        sys.exit(f"{case} failed, with exit status {job.returncode}:\n{log.read_text()[-3000:]}")
    if case == "python":
        stacks = references.py_spy_stacks(data, PROGRAMS / "particles.py", "exchange")
    else:
        stacks = references.perf_stacks(data, {rank.pid for rank in ranks})
    data.unlink()
    return stacks or sys.exit(f"The reference has no samples of {case}.")


def chosen(ours, theirs):
    def own(name):
        return max(side.get(name, {}).get("share", 0) for side in (ours, theirs))

    largest = [name for name in sorted(ours | theirs, key=own, reverse=True)[:LARGEST] if own(name)]
    others = [name for name in theirs if name not in largest]
    return largest + sorted(others, key=lambda name: -(theirs[name]["total"] or 0))[:CALLERS]


def judge(our_function, their_function, share, error):
    """Whether one share agrees, and the columns that say so. A function that a side does not list has 0."""
    sides = [
        (one.get(share), one.get(error) or 0) if one else (0, 0) for one in (our_function, their_function)
    ]
    (ours, our_error), (theirs, their_error) = sides
    agrees = None not in (ours, theirs) and abs(ours - theirs) <= max(TOLERANCE, our_error + their_error)
    cells = ["unknown" if value is None else f"{100 * value:.1f} ± {100 * half:.1f}" for value, half in sides]
    return agrees, f"{cells[0]:>12}{cells[1]:>12}  {'pass' if agrees else 'FAIL'}"


def compare(report, stacks, tool):
    """Print the table, and return whether all of it passes."""
    ours = {
        references.Frame(function["name"], (function["module"] or "") * (tool == "perf")): function
        for function in reversed(report["functions"])
    }
    theirs, sampling = references.functions(stacks), report.get("sampling") or {}
    print(f"{'own %: ours':>12}{tool:>12}{'total %: ours':>18}{tool:>12}")
    verdicts = []
    for name in chosen(ours, theirs):
        own, own_columns = judge(ours.get(name), theirs.get(name), "share", "error")
        total, total_columns = judge(ours.get(name), theirs.get(name), "total", "total_error")
        absent = "" if name in ours else " (not in our report)"
        print(f"{own_columns}{total_columns}  {name.name}{absent}")
        verdicts += [own, total]
    our_whole = sampling.get("whole") or 0
    their_whole = sum(count for stack, count in stacks.items() if stack.whole) / stacks.total()
    verdicts.append(our_whole >= LEAST_WHOLE)
    print(
        f"  ours: {sampling.get('samples') or 0:,} samples of {sampling.get('time') or 0:.1f} s; "
        f"{our_whole:.1%} of the stacks are whole: {'pass' if verdicts[-1] else 'FAIL'}\n"
        f"  {tool}: {stacks.total():,} samples of {stacks.total() / references.RATE:.1f} s; "
        f"{their_whole:.1%} of the stacks are whole{', and its totals are of those only' * (their_whole < 1)}\n",
        flush=True,
    )
    return all(verdicts)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; default: all")
    parser.add_argument("--seconds", type=int, default=15, help="of each case")
    parser.add_argument("--refused", action="store_true", help="refuse perf_event_open to the job")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the runs")
    options = parser.parse_args()
    cases = list(dict.fromkeys(options.cases or CASES))
    if not set(cases) <= set(CASES) or options.seconds < 1:
        parser.error(f"the cases are {', '.join(CASES)}, and each takes at least a second")
    require("mpiexec", "mpicc", *dict.fromkeys(program for case in cases for program in CASES[case][-1]))
    failed = []
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=True)
        if taken := [case for case in cases if (scratch / case).exists()]:
            parser.error(f"{scratch} already has {', '.join(taken)}")
        prefix = [jobs.build(jobs.ROOT / "tests/code/programs/no_perf.c", scratch)] if options.refused else []
        for case in cases:
            print(case, flush=True)
            stacks = watch(case, scratch / case, options.seconds, prefix)
            report = json.loads((scratch / case / "run" / "report.json").read_text())
            if not compare(report, stacks, "py-spy" if case == "python" else "perf"):
                failed.append(case)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
    print("All pass.")


if __name__ == "__main__":
    main()
