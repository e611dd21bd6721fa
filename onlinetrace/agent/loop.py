"""The agent's work while MPI runs: it joins the door, the tree and the analysis of this host."""

import math
import signal
import socket
import time

from onlinetrace import notify
from onlinetrace.agent.door import Message
from onlinetrace.agent.front_end import FrontEnd
from onlinetrace.agent.process import Heartbeat
from onlinetrace.agent.ranks import Ranks, open_memory
from onlinetrace.agent.reception import Reception
from onlinetrace.agent.trouble import say_once, survived
from onlinetrace.analyses import steps
from onlinetrace.analyses.host import Host
from onlinetrace.job import Job
from onlinetrace.tree.leaf import Leaf

# In seconds, while ranks wait for us. docs/cluster.md states the bounds that follow.
SILENCE = 15  # of the front-end
BUSY_SILENCE = 25  # of a front-end that we can see working
FAREWELL = 3  # for it to tidy up and exit, since Slurm kills it as soon as the ranks have gone


def serve(reception: Reception, hello: Message, heartbeat: Heartbeat) -> None:
    memory = open_memory(reception, hello)
    if memory is None or reception.job is None or not _is_the_launchers_job(reception.job, memory.size):
        return
    job = reception.job.model_copy(update={"size": memory.size})
    if 0 in reception.launched and job != reception.job:  # the launcher did not tell the size
        if reception.front_end:
            reception.front_end.kill()
        reception.front_end = FrontEnd(job)
    leaf = Leaf(job, has_root=reception.front_end is not None)
    try:
        agent = Agent(reception, leaf, Host(job, clock=leaf.clock), heartbeat)
        agent.ranks.add(hello.link, memory)
        agent.run()
    finally:
        leaf.close()


def _is_the_launchers_job(job: Job, mpi_size: int) -> bool:
    if job.size == 1 < mpi_size:
        notify.say(
            f"MPI has {mpi_size} ranks, but onlinetrace-run was not started by a launcher that it knows, so "
            "they run untraced. Put it after the launcher: mpirun -n 64 onlinetrace-run PROGRAM"
        )
    elif mpi_size == 1 < job.size:
        notify.say(
            f"the launcher started {job.size} ranks, but each thinks that it is alone, so they run untraced. "
            "Use the launcher of the program's own MPI; for srun, give --mpi=pmix or --mpi=pmi2."
        )
    else:
        return True
    return False


class Agent:
    def __init__(self, reception: Reception, leaf: Leaf, host: Host, heartbeat: Heartbeat) -> None:
        self.ranks = Ranks(reception, host)
        self._door = reception.door
        self._front_end = reception.front_end
        self._leaf = leaf
        self._host = host
        self._heartbeat = heartbeat
        self._finished = False
        self._was_asked = False
        self._last_working = self._last_running = time.monotonic()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._terminating)
        while not self._finished and not self._front_end_is_lost():
            self._heartbeat.beat()
            pause = 1.0
            with survived("reading its ranks"):
                self.ranks.check_starting()
                pause = min(self._host.tick(), pause)
                self.ranks.has_news |= self._host.take_alarm()
            if self.ranks.has_news:
                self.ranks.has_news = False
                self._leaf.nudge()
            self._serve_once(min(pause, 0.02) if self._leaf.silent_for() == math.inf else pause)
        deadline = time.monotonic() + FAREWELL
        while self._finished and self._front_end and self._front_end.exit_status is None:
            if time.monotonic() > deadline:
                break
            self._leaf.poll([], 0.01)

    def _serve_once(self, pause: float) -> None:
        ready, requests = self._leaf.poll([self._door.fileno()], pause)
        for message in self._door.read() if ready else ():
            with survived("following a rank"):
                self.ranks.handle(message)
        if self._door.refused or self._door.dropped:
            say_once(f"the agent on {socket.gethostname()} turned away another user, or a malformed message.")
        for request in requests:
            self._was_asked = True
            self._finished |= request.step == "finish"
            value = None
            if request.step in ("release", "finish"):
                self.ranks.release_aborting()
            else:
                with survived(f"the step {request.step!r}"):
                    value = steps.leaf(self._host, request.step, request.params)
            with survived(f"answering the step {request.step!r}"):
                self._leaf.reply(request, value)

    def _terminating(self, *_: object) -> None:
        self._host.terminating = True
        self.ranks.has_news = True

    def _front_end_is_lost(self) -> bool:
        """While ranks run, a silent front-end harms nobody, and it may come back."""
        if self._front_end and (status := self._front_end.exit_status) is not None:
            if status:
                how = f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"
                notify.say(f"the front-end {how}. The run folder stays as it was last written.")
            return True
        if self._leaf.silent_for() == math.inf and not self._front_end:
            return True
        now = time.monotonic()
        if not self.ranks.are_waiting:
            self._last_running = now
            return False
        if self._front_end and self._front_end.is_working:
            self._last_working = now
        silence = min(self._leaf.silent_for(), self._heartbeat.awake_for, now - self._last_running)
        patience = BUSY_SILENCE if now - self._last_working < 3 else SILENCE
        # The front-end may itself be waiting for a slow host, for two timeouts.
        if silence < max(patience, 3 * self._host.job.config.network.timeout):
            return False
        if self._front_end or self._was_asked:
            notify.say(
                f"the front-end stopped answering {socket.gethostname()}. The report lacks the job's end."
            )
        else:
            notify.say(
                f"{socket.gethostname()} never reached the front-end. Rank 0 must run under onlinetrace-run, "
                f"and all hosts must share {self._host.job.parent} and a network (see network.interface)."
            )
        return True
