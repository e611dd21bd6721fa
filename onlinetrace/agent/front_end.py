"""The front-end, as a child process: of rank 0's agent, or of `onlinetrace frontend`.

It is forked, so that what both need is imported once.
"""

import contextlib
import os
import signal
import socket
import time
import traceback
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from onlinetrace import notify
from onlinetrace.agent.process import rename
from onlinetrace.job import Job
from onlinetrace.sources.live.tasks import task_state
from onlinetrace.store.removal import remove_run

NAME = "onlinetrace.frontend"
_LONGEST_PATH = 4096


class FrontEnd:
    def __init__(self, job: Job) -> None:
        self.job = job
        job.parent.mkdir(parents=True, exist_ok=True)
        self._exit_status: int | None = None
        self._news, to_parent = socket.socketpair(type=socket.SOCK_DGRAM)
        self._news.setblocking(False)
        self.pid = os.fork()
        with to_parent:
            if self.pid == 0:
                _become_front_end(job, to_parent)

    @property
    def exit_status(self) -> int | None:
        """Negative if a signal ended it."""
        return self._reap(os.WNOHANG)

    @property
    def is_working(self) -> bool:
        """Whether it computes or waits for a disk, which tells a slow front-end from a stuck one."""
        return task_state(Path(f"/proc/{self.pid}")) in ("R", "D")

    def wait(self) -> None:
        self._reap(0)

    def kill(self) -> None:
        """Also removes its rendezvous file, by which the other hosts learn that it has gone."""
        if self.exit_status is None:
            os.kill(self.pid, signal.SIGKILL)
        deadline = time.monotonic() + 1
        while self.exit_status is None and time.monotonic() < deadline:
            time.sleep(0.005)
        with contextlib.suppress(OSError):
            self.job.rendezvous.unlink()

    def discard(self) -> None:
        """Ends it, and removes what it has written, unless another folder has taken that one's name."""
        self.kill()
        with contextlib.suppress(OSError, ValueError):
            name, (folder,), _, _ = socket.recv_fds(self._news, _LONGEST_PATH, 1)
            if os.path.samestat(os.fstat(folder), os.stat(name)):
                remove_run(Path(os.fsdecode(name)))
            os.close(folder)

    def explain_end(self) -> str:
        """Empty unless it has ended badly."""
        if not (code := self.exit_status):
            return ""
        how = f"was ended by signal {-code}" if code < 0 else f"failed with status {code}"
        return f"the front-end {how}. The run folder stays as it was last written."

    def _reap(self, options: int) -> int | None:
        if self._exit_status is None:
            pid, code = os.waitpid(self.pid, options)
            self._exit_status = os.waitstatus_to_exitcode(code) if pid else None
        return self._exit_status


def _become_front_end(job: Job, to_parent: socket.socket) -> NoReturn:
    def tell_of(folder: Path) -> None:
        with contextlib.suppress(OSError):
            socket.send_fds(to_parent, [os.fsencode(folder)], [opened := os.open(folder, os.O_PATH)])
            os.close(opened)

    code = 1
    try:
        # A scheduler sends this to every process of the job, and the report is yet to be written.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        # Ranks wait until every copy of the agent's end of their link is closed.
        os.closerange(3, to_parent.fileno())
        os.closerange(to_parent.fileno() + 1, 1 + max(map(int, os.listdir("/proc/self/fd"))))
        rename(NAME)
        import_module(f"{NAME}.main").run(job, tell_of)
        code = 0
    except Exception as error:
        notify.log.exception("the front-end failed")
        notify.say(traceback.format_exc() if os.environ.get("ONLINETRACE_DEBUG") else f"{error!r:.300}")
    finally:
        os._exit(code)  # the ranks are waiting, and what would be tidied is the parent's
