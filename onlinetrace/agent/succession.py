"""Which program is traced, where a job's only rank runs several, as a script does or a program that starts again.

It is the first that starts MPI; otherwise the first that makes any call; otherwise the one that runs longest. A program
without MPI is watched on trial, and gets a front-end only once it is the best so far.
"""

import time

from msgspec.structs import replace

from onlinetrace import notify
from onlinetrace.agent import loop
from onlinetrace.agent.handover import hand_over
from onlinetrace.agent.process import Heartbeat
from onlinetrace.agent.rank_socket import RankMessage
from onlinetrace.agent.ranks import open_memory
from onlinetrace.agent.reception import Reception
from onlinetrace.agent.trial import LEAST_SECONDS, Trial
from onlinetrace.agent.trouble import survived
from onlinetrace.model.records import TICKETS
from onlinetrace.sources.live.rank import RankMemory

_LOOK_EVERY = 0.05  # seconds, for a program's first call


class Succession:
    """`cpu_before` is our CPU time when the first recording began."""

    def __init__(self, reception: Reception, heartbeat: Heartbeat, cpu_before: float) -> None:
        self._reception, self._heartbeat, self._cpu_before = reception, heartbeat, cpu_before
        self._best: tuple[Trial, loop.Watched] | None = None

    def serve(self, hello: RankMessage | None) -> None:
        """Serves the program that has said `hello`, and those that follow it."""
        reception = self._reception
        while hello:
            if hello.body and self._best and self._best[0].memory.has_calls:
                reception.turn_away(hello)
            elif not self._give_turn(hello):
                break
            hello = reception.wait_for_mpi(self._heartbeat)
        self._report_brief_program()

    def _give_turn(self, hello: RankMessage) -> bool:
        """Returns whether another program may follow."""
        reception, job = self._reception, self._reception.job
        if job is None or not (memory := open_memory(reception, hello)):
            return False
        # We have one thread, so what we used before that is not this program's cost.
        cpu_before = max(self._cpu_before, time.process_time() - memory.seconds_since_start())
        if not hello.body or not job.size == memory.size == 1:
            self._discard_best(memory)
            reception.explained = True
            loop.serve(reception, job, hello, memory, self._heartbeat, cpu_before)
            return False
        trial = Trial(reception, hello, memory)
        if self._best and self._best[0].link.pid == hello.link.pid:  # it has gone by exec
            self._discard_best(memory)
        watched = loop.Watched(reception, job, {hello.link: memory}, cpu_before, trial)
        if not self._try(trial, watched) or trial.is_the_last:
            return False
        reception.rank_socket.hang_up(hello.link)
        reception.starting[0] = reception.pids[0]
        if not self._best or self._best[0] is not trial:
            memory.close()
        return True

    def _try(self, trial: Trial, watched: loop.Watched) -> bool:
        """False if no other program may follow, since the front-end is not ours to discard."""
        to_beat = self._best[0].seconds if self._best else 0
        self._watch(trial, watched, max(to_beat, LEAST_SECONDS))
        if trial.is_given_up or not (trial.memory.has_calls or trial.seconds > to_beat):
            return True
        self._discard_best(trial.memory)
        self._best = trial, watched
        if trial.memory.has_calls or trial.seconds > LEAST_SECONDS:
            if not self._report(trial, watched):
                self._best, self._reception.explained = None, True
                return False
            if trial.is_given_up:
                self._discard_best(None)
        return True

    def _watch(self, trial: Trial, watched: loop.Watched, seconds: float) -> None:
        """Without a front-end, until it has made a call, has run for so long, or is over."""
        while not (trial.has_ended or trial.is_given_up):
            self._heartbeat.beat()
            watched.hear(_LOOK_EVERY if trial.seconds < seconds and not trial.memory.has_calls else 0)
            with survived("reading its ranks"):
                watched.host.tick()
                trial.check()
            if trial.memory.has_calls or trial.seconds > seconds:
                break

    def _report(self, trial: Trial, watched: loop.Watched) -> bool:
        """Returns whether a front-end of ours has served it."""
        job = watched.host.job
        if not trial.is_provisional and hand_over(elsewhere := replace(job, one_host=False)):
            job, watched.ranks.trial = elsewhere, None
        elif not self._reception.start_front_end(job):
            return False
        watched.serve(job, self._heartbeat)
        return self._reception.front_end is not None

    def _report_brief_program(self) -> None:
        """Only the job's end shows that no longer one follows."""
        reception = self._reception
        if self._best and not reception.front_end:
            trial, watched = self._best
            # A program that has used up its tickets may since have run for longer than the best.
            if trial.is_launched or max(reception.trials.values(), default=0) < TICKETS:
                reception.starting.clear()
                self._report(trial, watched)
        if not reception.front_end:
            reception.say_nothing_was_kept()
        elif self._best and not self._best[0].is_launched and reception.trials.total() > 1:
            notify.say(f"of the programs that this job ran, {self._best[0].name} is the one in the report.")

    def _discard_best(self, successor: RankMemory | None) -> None:
        """`successor` is None where the best has itself been given up."""
        if not self._best:
            return
        (trial, _), self._best = self._best, None
        if front_end := self._reception.front_end:
            if trial.memory.has_calls:
                notify.say(f"an MPI program has started, and is traced in place of {trial.name}.")
            elif successor:
                notify.say(f"{successor.program or 'a later program'} is traced in place of {trial.name}.")
            front_end.discard()
            self._reception.front_end = None
        trial.memory.close()
