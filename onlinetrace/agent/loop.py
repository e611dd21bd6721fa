"""The agent's work while a program runs: it joins the ranks' socket, the tree and the analysis of this host."""

import math
import os
import signal
import socket
import time
from collections.abc import Mapping
from typing import NoReturn

from msgspec.structs import replace

from onlinetrace import notify
from onlinetrace.agent.gathering import gather
from onlinetrace.agent.handover import hand_over
from onlinetrace.agent.process import Heartbeat, tell_supervisor
from onlinetrace.agent.rank_socket import RankLink, RankMessage
from onlinetrace.agent.ranks import Ranks, open_memory
from onlinetrace.agent.reception import Reception
from onlinetrace.agent.trial import Trial
from onlinetrace.agent.trouble import say_once, survived
from onlinetrace.job import Job
from onlinetrace.model.records import Asked
from onlinetrace.online import status
from onlinetrace.online.context import leaf as context
from onlinetrace.online.features import Steps
from onlinetrace.online.host import Host
from onlinetrace.online.host_cost import HostCost
from onlinetrace.online.memory.leaf import MemoryLeaf
from onlinetrace.sources.live import clock as recorder_clock
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.tree.leaf import Leaf

# How long we wait for the front-end while ranks wait for us, in seconds.
# docs/configuration.md states the bounds that follow.
SILENCE = 15  # if it says nothing
BUSY_SILENCE = 25  # if it says nothing, but we can see it working
WORK_COUNTS_FOR = 3  # it counts as working for so long after it was seen to, since it sleeps now and then
FAREWELL = 3  # for it to tidy up and exit, since Slurm kills it as soon as the ranks have gone
LONGEST_SLEEP = 2.3  # the front-end's beat comes sooner, and one wake-up then does for both
SHORT_SLEEP = 0.02  # while we look for the front-end, or another program waits for its turn


def serve(
    reception: Reception,
    job: Job,
    hello: RankMessage,
    memory: RankMemory,
    heartbeat: Heartbeat,
    cpu_before: float,
) -> None:
    """Serves the program that has said `hello`, which no other can take the place of."""
    if not _can_be_traced(job, memory):
        return
    needs_gathering = job.size == 1 < memory.size
    job, memories = replace(job, size=memory.size), {hello.link: memory}
    if needs_gathering:
        gathered = gather(job, hello, reception.pids[0], reception.rank_socket, heartbeat)
        if gathered is None:
            return
        job, others = gathered
        memories |= {other.link: opened for other in others if (opened := open_memory(reception, other))}
        reception.launched, reception.starting = {opened.rank for opened in memories.values()}, {}
    if 0 in reception.launched:
        if hand_over(elsewhere := replace(job, one_host=False)):
            job = elsewhere
        elif not reception.start_front_end(job):
            return
    Watched(reception, job, memories, cpu_before).serve(job, heartbeat)


class Watched:
    """A program's ranks on this host. They can be followed before there is a front-end to tell."""

    def __init__(
        self,
        reception: Reception,
        job: Job,
        memories: Mapping[RankLink, RankMemory],
        cpu_before: float,
        trial: Trial | None = None,
    ) -> None:
        self._reception = reception
        self._leaf: Leaf | None = None
        self.host = Host(job, socket.gethostname(), self._clock, recorder_clock.read)
        self.host.cost = HostCost(self._helpers, cpu_before, start_delay=reception.longest_wait)
        self.host.part(context.ContextLeaf)  # its baseline cannot wait for the first step
        self.memory = self.host.part(MemoryLeaf)
        self.ranks = Ranks(reception, self.host, trial, memories)

    def hear(self, timeout: float = 0) -> None:
        """Handles what the ranks have said."""
        trial = self.ranks.trial
        for message in self._reception.rank_socket.read(timeout):
            with survived("following a rank"):
                self.ranks.handle(message)
            if trial and trial.is_given_up:  # what else has come is for the next program's turn
                return

    def serve(self, job: Job, heartbeat: Heartbeat) -> None:
        """Joins the tree, and answers until the job's end."""
        leaf = self._leaf = Leaf(job, has_root=self._reception.front_end is not None)
        try:
            Agent(self._reception, self, leaf, heartbeat).run()
        finally:
            leaf.close()

    def _clock(self) -> tuple[float, float]:
        return self._leaf.clock() if self._leaf else (0, 0)

    def _helpers(self) -> list[int]:
        if not self._leaf:  # a front-end would be an earlier program's
            return []
        front_end = self._reception.front_end
        return [pid for pid in (front_end.pid if front_end else None, self._leaf.relay_pid) if pid]


def _can_be_traced(job: Job, memory: RankMemory) -> bool:
    if job.size == 1 < memory.size and job.config.site.memory_per_host:
        if memory.rank == 0:  # each rank has an agent of its own
            notify.say(
                "the job runs untraced: its launcher does not say how many ranks share a host, "
                "so site.memory_per_host cannot be kept. Use site.memory_per_rank instead."
            )
    elif memory.size == 1 < job.size:
        notify.say(
            f"the launcher started {job.size} ranks, but each thinks that it is alone, so they run untraced. "
            "Use the launcher of the program's own MPI; for srun, give --mpi=pmix or --mpi=pmi2."
        )
    else:
        return True
    return False


class Agent:
    def __init__(self, reception: Reception, watched: Watched, leaf: Leaf, heartbeat: Heartbeat) -> None:
        self.ranks = watched.ranks
        self._watched = watched
        self._rank_socket = reception.rank_socket
        self._reception = reception
        self._front_end = reception.front_end
        self._has_rank_0 = 0 in reception.launched
        self._leaf = leaf
        self._host = watched.host
        self._heartbeat = heartbeat
        self._steps, self._memory = Steps(), watched.memory
        self._finished = False
        self._was_asked = False
        self._last_working, self._last_running = -math.inf, time.monotonic()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._terminating)
        while not (self._finished or self.ranks.are_given_up or self._front_end_is_lost()):
            self._heartbeat.beat()
            pause = LONGEST_SLEEP
            with survived("reading its ranks"):
                self.ranks.check_starting()
                pause = min(self._host.tick(), pause)
                self.ranks.has_news |= self._host.take_alarm()
            if self._memory.note:
                tell_supervisor(b"F" + self._memory.note)
                self._memory.note = b""
            if self._memory.is_short:
                self._leave(b"L")
            if self.ranks.has_news:
                self.ranks.has_news = False
                self._leaf.nudge()
            is_urgent = self._leaf.silent_for() == math.inf or self.ranks.are_challenged
            self._serve_once(min(pause, SHORT_SLEEP) if is_urgent else pause)
        deadline = time.monotonic() + FAREWELL
        while self._finished and self._front_end and self._front_end.exit_status is None:
            if time.monotonic() > deadline:
                break
            self._leaf.poll([], 0.01)

    def _serve_once(self, pause: float) -> None:
        ready, requests = self._leaf.poll([self._rank_socket.fileno()], pause)
        if ready:
            self._watched.hear()
        if self.ranks.are_given_up:
            return
        if not self._has_rank_0 and 0 in self._reception.launched:  # MPI_Init need not wait for all ranks
            self._has_rank_0 = True
            self._front_end = self._reception.start_front_end(self._host.job)
        if self._rank_socket.refused or self._rank_socket.dropped:
            say_once(f"the agent on {socket.gethostname()} turned away another user, or a malformed message.")
        for request in requests:
            self._was_asked = True
            self._finished |= request.step == status.FINISH.name
            if request.step == status.FINISH.name and request.params:
                self.ranks.kill()
            if request.step in (status.RELEASE.name, status.FINISH.name):
                self.ranks.release_aborting()
            value, ranks = None, 0
            with survived(f"the step {request.step!r}"):
                value = self._steps.answer(self._host, request.step, request.params)
                ranks = self._host.members
            with survived(f"answering the step {request.step!r}"):
                self._leaf.reply(request, value, ranks)

    def _leave(self, why: bytes) -> NoReturn:
        """At once, so that the job has all of the memory. The supervisor says so, and sees how the job ends."""
        tell_supervisor(why)
        for memory in self._host.memories.values():
            memory.ask_for(Asked.STOP)
        if self._front_end:
            self._front_end.kill()
        os._exit(0)

    def _terminating(self, *_: object) -> None:
        self._host.terminating = True
        self.ranks.has_news = True

    def _front_end_is_lost(self) -> bool:
        """While ranks run, a silent front-end harms nobody, and it may come back."""
        if self._front_end and self._front_end.exit_status is not None:
            if self._front_end.exit_status == -signal.SIGKILL and self._memory.kills.were_recent():
                self._leave(b"K")
            if why := self._front_end.explain_end():
                notify.say(why)
            return True
        if self._leaf.silent_for() == math.inf and not self._front_end:
            return True
        now = time.monotonic()
        # Silence from before the ranks' end counts, so that no job waits for a front-end that is long gone.
        silence, patience = min(self._leaf.silent_for(), self._heartbeat.awake_for), SILENCE
        if self._front_end and silence > SILENCE - WORK_COUNTS_FOR and self._front_end.is_working:
            self._last_working = now
        if not self.ranks.are_waiting:
            self._last_running = now
            return False
        if now - self._last_working < WORK_COUNTS_FOR:
            silence, patience = min(silence, now - self._last_running), BUSY_SILENCE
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
