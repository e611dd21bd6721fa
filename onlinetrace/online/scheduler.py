"""The job's time limit and output, under a batch system. Only Slurm is asked, and only when the answer is needed."""

import os
import re
import subprocess
import time
from contextlib import suppress

_PATIENCE = 2  # seconds, for a busy controller
_DELIVERY, _TAIL = (
    0.3,
    1 << 20,
)  # the seconds that our lines may take to reach the file, and where they are looked for
_EARLY = 60  # seconds before the limit, in which Slurm may send its signal


def _ask_slurm(*command: str) -> str:
    """Of this job, whose id ends the command. Empty if there is no answer."""
    if job := os.environ.get("SLURM_JOB_ID"):
        # A user's own settings for squeue could hide the job.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
        with suppress(OSError, subprocess.SubprocessError):
            answer = subprocess.run(
                [*command, job],
                env=environment | {"SLURM_TIME_FORMAT": "%s"},
                capture_output=True,
                timeout=_PATIENCE,
            )
            return os.fsdecode(answer.stdout).strip()
    return ""


def _queue_field(field: str) -> str:
    return _ask_slurm("squeue", "--noheader", "--states=all", f"--format={field}", "--jobs")


def seconds_left() -> float | None:
    """Slurm 23.02 and later put the end in the environment, as it was when the job began."""
    end = os.environ.get("SLURM_JOB_END_TIME") or _queue_field("%e")
    return int(end) - time.time() if end.isdecimal() else None


def has_run_out() -> bool:
    """For a job that has been told to end."""
    if reason := _queue_field("%r"):
        return reason == "TimeLimit"
    end = os.environ.get("SLURM_JOB_END_TIME", "")
    return end.isdecimal() and int(end) - time.time() < _EARLY


def complete_output(printed: bytes) -> None:
    """When Slurm ends a batch job, srun or mpirun goes at once, and nothing passes on what the ranks still print."""
    named = re.search(r"(?m)^ *StdErr=(.+)", _ask_slurm("scontrol", "show", "job"))
    if named and os.path.isfile(named[1]):
        time.sleep(_DELIVERY)
        with suppress(OSError), open(named[1], "a+b") as output:
            output.seek(max(output.tell() - _TAIL, 0))
            if printed.splitlines()[-1] not in output.read():
                output.write(printed)
