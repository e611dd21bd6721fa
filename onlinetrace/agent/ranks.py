"""Follows this host's ranks from the start of MPI to their end, and tells the analysis."""

import contextlib
import os
import signal
from collections.abc import Iterable, Mapping

from onlinetrace.agent.process import tell_supervisor
from onlinetrace.agent.rank_socket import (
    ABORT,
    FINALIZE,
    HELLO,
    HUNG_UP,
    SAMPLER,
    SIGNALLED,
    RankLink,
    RankMessage,
)
from onlinetrace.agent.reception import Reception
from onlinetrace.agent.trial import Trial
from onlinetrace.online.host import Host
from onlinetrace.online.samples.leaf import SamplesLeaf
from onlinetrace.sources.live.descendants import descendants
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.sources.live.tasks import ending_signal

ENDINGS = {FINALIZE: "finalized", ABORT: "aborted", SIGNALLED: "died", HUNG_UP: "died"}


class Ranks:
    def __init__(
        self, reception: Reception, host: Host, trial: Trial | None, started: Mapping[RankLink, RankMemory]
    ) -> None:
        self.has_news = False  # that the front-end should hear at once
        self._reception = reception
        self._host = host
        self.trial = trial
        self._announced: set[int] = set()
        self._started: dict[int, RankLink] = {}
        self._running: dict[RankLink, int] = {}
        self._aborting: list[RankLink] = []
        self._announce()
        for rank in reception.launched - set(reception.starting):
            self._ended(rank, "died")
        for link, memory in started.items():
            self._add(link, memory)

    @property
    def all_ended(self) -> bool:
        return not self._running and not self._reception.starting

    @property
    def are_given_up(self) -> bool:
        return self.trial is not None and self.trial.is_given_up

    @property
    def are_challenged(self) -> bool:
        return self.trial is not None and self.trial.is_challenged

    @property
    def are_waiting(self) -> bool:
        """Whether the job's end now depends on us."""
        return self.all_ended or bool(self._aborting)

    def handle(self, message: RankMessage) -> None:
        if self._reception.handle(message):
            self._announce()
        elif message.kind == HELLO:
            if self.trial and self.trial.sets_aside(message):
                return
            if message.provisional_program is not None:
                self._reception.turn_away(message)
            elif memory := open_memory(self._reception, message):
                self._add(message.link, memory)
        elif message.kind == SAMPLER and message.link in self._running:
            self._host.part(SamplesLeaf).add(self._running[message.link], message.memory)
        elif message.kind == SAMPLER:
            os.close(message.memory)
        elif message.link in self._running:
            if message.kind in (ABORT, SIGNALLED):
                self._aborting.append(message.link)
            rank = self._running.pop(message.link)
            kind = self.trial.ending(message.kind) if self.trial else message.kind
            self._ended(rank, ENDINGS[kind])
            if kind == HUNG_UP:
                ended, memory = self._host.ranks[rank], self._host.memories[rank]
                ended.signal, ended.ended_at = ending_signal(memory.pid), memory.exited_at or ended.ended_at

    def _add(self, link: RankLink, memory: RankMemory) -> None:
        if memory.rank in self._started or memory.size != self._host.job.size:
            self._reception.refuse_second_program(link)
            memory.close()
            return
        self.has_news |= not self._started
        self._started[memory.rank] = link
        tell_supervisor(b"R%d %d" % (memory.rank, link.pid))
        self._reception.starting.pop(memory.rank, None)
        self._running[link] = memory.rank
        self._announce([memory.rank])
        self._host.add(memory)

    def check_starting(self) -> None:
        if self.trial:
            self.trial.check()
        for rank in self._reception.take_ended():
            self._ended(rank, "died")

    def release_aborting(self) -> None:
        while self._aborting:
            self._reception.rank_socket.hang_up(self._aborting.pop())

    def kill(self) -> None:
        """With their children, and the scripts that started them. While its link is open, a rank's id is its own."""
        for rank, link in self._started.items():
            if link.pid and link.socket.fileno() >= 0:
                launched = self._reception.pids.get(rank) or link.pid
                first = launched if link.pid in descendants(launched) else link.pid
                for pid in first, *descendants(first):
                    with contextlib.suppress(OSError):
                        os.kill(pid, signal.SIGKILL)

    def _announce(self, ranks: Iterable[int] = ()) -> None:
        for rank in {*self._reception.launched, *ranks} - self._announced:
            self._announced.add(rank)
            self._host.launched(rank)

    def _ended(self, rank: int, how: str) -> None:
        self.has_news |= how != "finalized" or self.all_ended
        self._host.ended(rank, how)


def open_memory(reception: Reception, hello: RankMessage) -> RankMemory | None:
    try:
        return RankMemory(hello.memory)
    except (ValueError, OSError) as error:
        os.close(hello.memory)
        reception.explain(f"a rank runs untraced: {error}.")
        reception.rank_socket.hang_up(hello.link)
        return None
