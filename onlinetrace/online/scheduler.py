"""What the batch system says of the job's time limit. Only Slurm is asked, and only when the answer is needed."""

import os
import subprocess
import time
from contextlib import suppress

_PATIENCE = 2  # seconds, for a busy controller
_EARLY = 60  # seconds before the limit, in which Slurm may send its signal


def _ask_slurm(field: str) -> str:
    """Empty if there is no answer."""
    if job := os.environ.get("SLURM_JOB_ID"):
        with suppress(OSError, subprocess.SubprocessError):
            # A user's own settings for squeue could hide the job.
            environment = {
                name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")
            }
            return subprocess.run(
                ["squeue", "--noheader", "--states=all", f"--jobs={job}", f"--format={field}"],
                env=environment | {"SLURM_TIME_FORMAT": "%s"},
                capture_output=True,
                text=True,
                timeout=_PATIENCE,
            ).stdout.strip()
    return ""


def seconds_left() -> float | None:
    """Slurm 23.02 and later put the end in the environment, as it was when the job began."""
    end = os.environ.get("SLURM_JOB_END_TIME") or _ask_slurm("%e")
    return int(end) - time.time() if end.isdecimal() else None


def has_run_out() -> bool:
    """For a job that has been told to end."""
    if reason := _ask_slurm("%r"):
        return reason == "TimeLimit"
    end = os.environ.get("SLURM_JOB_END_TIME", "")
    return end.isdecimal() and int(end) - time.time() < _EARLY
