"""The front-end, as the child process of rank 0's agent."""

import contextlib
import signal
import subprocess
import sys

from onlinetrace.agent.process import status
from onlinetrace.job import Job


class FrontEnd:
    def __init__(self, job: Job) -> None:
        self.job = job
        job.parent.mkdir(parents=True, exist_ok=True)
        # It inherits this, and so survives the SIGTERM that a scheduler sends to every process of the job.
        handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "onlinetrace.frontend"], stdin=subprocess.PIPE
            )
        finally:
            signal.signal(signal.SIGTERM, handler)
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
            pipe.write(job.model_dump_json().encode())

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    @property
    def is_working(self) -> bool:
        """Whether it computes or waits for a disk, which tells a slow front-end from a stuck one."""
        return status(self._process.pid) in ("R", "D")

    def kill(self) -> None:
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        with contextlib.suppress(OSError):
            self.job.rendezvous.unlink()
