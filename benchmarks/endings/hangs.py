"""How soon a hang is reported with default settings, and whether its culprit comes first.

    python -m benchmarks.endings.hangs [--corrbench FOLDER] [--mpi NAME] [--only WAY ...]

FOLDER is a copy of MPI-CorrBench. Its point-to-point and collective programs that hang untraced are added to the
hangs, and its correct ones of those kinds must raise no alarm.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path

from tests.endings.hangs import C_FLAGS, IN_C, IN_PYTHON, PROGRAMS, Known, culprit
from tests.launch.watch import report
from tests.support import jobs
from tests.support.mpis import MPIS

IN_TIME, PATIENCE, UNTRACED_PATIENCE = 10, 45, 3  # seconds
MAY_HANG = "Deadlock|ArgMismatch-.*(Tag|root)"


def watch(mpi, folder, *program):
    """The hang, and the seconds from when the job says that it went wrong, or else from its launch."""
    output = Path(tempfile.mkdtemp(dir=folder))
    command = [*mpi.launcher(2), jobs.RUN, "--output", output / "run", *program]
    began = time.time()
    with jobs.start(command, cwd=output, stderr=subprocess.DEVNULL) as job:
        while (
            not (hang := report(output / "run").get("hang"))
            and job.poll() is None
            and time.time() < began + PATIENCE
        ):
            time.sleep(0.05)
        seen = time.time()
        job.terminate()
        printed = re.match(r"\d{10}\.\d+", job.communicate()[0])
    return hang, seen - (float(printed[0]) if printed else began)


def judge(known, hang, seconds, rank="1"):
    first = hang["stacks"][0] if hang and hang["stacks"] else {"ranks": "", "frames": []}
    is_right = culprit(first) == known.function and (known.of_all or first["ranks"] == rank)
    has_cause = bool(hang) and hang["cause"] == known.cause
    marks = "".join(
        [
            "" if is_right else " WRONG CULPRIT",
            "" if has_cause else " WRONG CAUSE",
            " LATE" * (seconds > IN_TIME),
        ]
    )
    print(f"{known.way:45} {seconds:5.1f} s{marks}  {hang['lines'][0] if hang else 'no hang'}", flush=True)
    return is_right, has_cause, seconds


def hangs_untraced(mpi, program):
    with jobs.start([*mpi.launcher(2), program], cwd=program.parent) as job:
        try:
            job.communicate(timeout=UNTRACED_PATIENCE)
        except subprocess.TimeoutExpired:
            job.terminate()
            job.communicate()
            return True
    return False


def corrbench(mpi, root, folder):
    """Each has only `main`, and names no culprit. So the cause is what is judged: a mismatch only among collectives."""
    level, results = root / "micro-benches" / "0-level", []
    for source in sorted(
        path
        for kind in ("pt2pt", "coll", "conflo/pt2pt", "conflo/coll")
        for path in (level / kind).glob("*.c")
    ):
        if re.search(MAY_HANG, source.name) and hangs_untraced(mpi, program := mpi.build(source, folder)):
            cause = "mismatch" if source.parent.name == "coll" else "deadlock"
            known = Known(str(source.relative_to(level))[-45:], cause, "main", of_all=True)
            results.append(judge(known, *watch(mpi, folder, program)))
    return results


def correct_programs(mpi, root, folder):
    correct, alarms = root / "micro-benches" / "0-level" / "correct", []
    sources = sorted(path for kind in ("pt2pt", "coll") for path in (correct / kind).glob("*.c"))
    for source in sources:
        program = mpi.build(source, folder, f"-I{correct / 'include'}", "-lm", "-w")
        if hang := watch(mpi, folder, program)[0]:
            alarms.append(f"{source.name}: {hang['lines'][0]}")
    print(f"{len(alarms)} alarms in {len(sources)} correct programs", *alarms, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corrbench", type=Path)
    parser.add_argument("--mpi", choices=MPIS, default="debian-openmpi")
    parser.add_argument("--only", nargs="*", help="of the project's own hangs")
    options = parser.parse_args()
    mpi = MPIS[options.mpi]
    with tempfile.TemporaryDirectory() as folder:
        programs = dict.fromkeys(IN_C, (mpi.build(PROGRAMS / "hangs.c", folder, *C_FLAGS),))
        programs |= dict.fromkeys(IN_PYTHON if mpi.python else [], (mpi.python, PROGRAMS / "hangs.py"))
        results = [
            judge(known, *watch(mpi, folder, *program, known.way))
            for known, program in programs.items()
            if options.only is None or known.way in options.only
        ]
        results += corrbench(mpi, options.corrbench, folder) if options.corrbench else []
        good = sum(is_right and seconds <= IN_TIME for is_right, _, seconds in results)
        times = sorted(seconds for *_, seconds in results)
        print(f"The culprit came first within {IN_TIME} s in {good} of {len(results)}.")
        print(f"The cause was right in {sum(has_cause for _, has_cause, _ in results)}.")
        print(f"Seconds: median {times[len(times) // 2]:.1f}, longest {times[-1]:.1f}.", flush=True)
        if options.corrbench:
            correct_programs(mpi, options.corrbench, folder)


if __name__ == "__main__":
    main()
