"""Which program is traced, where a job's only rank runs several, as a script does or a program that starts again.

Any process that has loaded OpenMP, a device or PyTorch may ask to be the rank, before anyone knows whether it is the
application or a tool that prepares for it. So such a program is traced on trial. It gives way to the first MPI
program, and to any other if it has recorded nothing.
"""

import os

from onlinetrace import notify
from onlinetrace.agent.front_end import FrontEnd
from onlinetrace.agent.process import Heartbeat
from onlinetrace.agent.rank_socket import FINALIZE, HUNG_UP, WITHOUT_MPI, RankLink, RankMessage
from onlinetrace.agent.reception import Reception
from onlinetrace.sources.live.rank import RankMemory


class Trial:
    def __init__(self, reception: Reception, front_end: FrontEnd, link: RankLink, memory: RankMemory) -> None:
        self.is_given_up = False
        self._reception, self._front_end, self._link, self._memory = reception, front_end, link, memory
        self._successor: RankMessage | None = None
        self._rank_goes_on = link.pid != reception.pids[0]

    def gives_way_to(self, hello: RankMessage) -> bool:
        """To a process that asks while this one is being recorded."""
        has_started_again = hello.link.pid == self._link.pid and self._is_empty
        if not self._memory.uses_mpi and (hello.body != WITHOUT_MPI or has_started_again):
            self.is_given_up, self._successor = True, hello
        return self._successor is hello

    def ending(self, kind: bytes) -> bytes:
        """How the program has ended, by its last message. One that becomes another by exec has finished."""
        if self._memory.uses_mpi:
            return kind
        if kind == HUNG_UP and self._memory.is_left_by_exec():
            kind, self._rank_goes_on = FINALIZE, True
        self.is_given_up |= kind == FINALIZE and self._rank_goes_on and self._is_empty
        return kind

    def await_successor(self, heartbeat: Heartbeat) -> RankMessage | None:
        """Once it has ended or been given up: the hello of the program that takes its place, if one comes."""
        if self._memory.uses_mpi or not (self._rank_goes_on or self._successor):
            return None
        reception = self._reception
        if self.is_given_up:
            self._discard()
        reception.rank_socket.hang_up(self._link)
        reception.starting[0] = reception.pids[0]
        while hello := self._successor or reception.wait_for_mpi(heartbeat):
            if self.is_given_up or self._is_empty or hello.body != WITHOUT_MPI:
                self._discard()
                return hello
            os.close(hello.memory)
            reception.turn_away(hello.link)
        if self.is_given_up:
            reception.say_nothing_was_kept()
        return None

    @property
    def _is_empty(self) -> bool:
        """Nothing has happened but its start and its exit."""
        return all(site.call in ("process_start", "process_exit") for site in self._memory.sites())

    def _discard(self) -> None:
        if self._reception.front_end and not self._is_empty:
            notify.say(f"an MPI program has started, and is traced in place of {self._memory.program}.")
        self._front_end.discard()
        self._reception.front_end = None
