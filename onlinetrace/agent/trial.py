"""A job's only rank runs a program without MPI, and nobody knows yet whether that is the application.

It may be a tool that prepares for the application, or a driver that starts it. succession.py chooses among them.
"""

import os

from onlinetrace.agent.process import has_ended
from onlinetrace.agent.rank_socket import FINALIZE, HUNG_UP, WITHDRAWN, WITHOUT_MPI, RankMessage
from onlinetrace.agent.reception import Reception
from onlinetrace.sources.live.rank import RankMemory

# Seconds that a program without calls must have run before it gets a front-end. A script that is about to start MPI,
# and a script's brief commands, then cost none.
LEAST_SECONDS = 2.0
# Seconds for which such a program may outlive its script, as when both are killed. The launcher waits for us meanwhile.
_LONGEST_ALONE = 3.0


class Trial:
    def __init__(self, reception: Reception, hello: RankMessage, memory: RankMemory) -> None:
        self.is_given_up = self.has_ended = False
        self.link, self.memory = hello.link, memory
        self.name = memory.program or hello.provisional_program or "a program"
        self.is_provisional = hello.provisional_program is not None
        self._reception = reception
        self._ends_the_job = False
        self._length: float | None = None
        self._alone_since = 0.0
        self._challengers: list[tuple[RankMessage, RankMemory]] = []

    @property
    def is_launched(self) -> bool:
        """It is the process that onlinetrace-run has become."""
        return self.link.pid == self._reception.pids[0]

    @property
    def is_the_last(self) -> bool:
        """No program can take its place any more."""
        return not self.is_given_up and (self._ends_the_job or self.memory.uses_mpi)

    @property
    def seconds(self) -> float:
        return self.memory.seconds_since_start() if self._length is None else self._length

    @property
    def is_challenged(self) -> bool:
        return bool(self._challengers)

    def sets_aside(self, hello: RankMessage) -> bool:
        """Whether a process that asks while this one is being served may have the next turn."""
        if self.memory.uses_mpi or (hello.body and self.memory.has_calls):
            return False
        if not hello.body or hello.link.pid == self.link.pid:
            self.is_given_up = True
        if self.is_given_up or self.has_ended:
            self._reception.set_aside(hello)
        elif self.is_provisional and hello.body == WITHOUT_MPI:
            self._challengers.append((hello, RankMemory(os.dup(hello.memory))))
            self._reception.set_aside(hello)
        else:
            return False
        return True

    def check(self) -> None:
        """Gives it up if that is due. Call this often."""
        self._judge_challengers()
        if (
            self.is_provisional
            and not (self.has_ended or self.is_launched)
            and has_ended(self._reception.pids[0])
        ):
            self._alone_since = self._alone_since or self.seconds
            if self.seconds - self._alone_since > _LONGEST_ALONE:
                self.is_given_up = True
                self._reception.explain(f"{self.name} runs on after the job's end, so its run is not kept.")

    def _judge_challengers(self) -> None:
        """A driver gives way to its child, unless that is a brief tool which has only loaded OpenMP."""
        for hello, memory in list(self._challengers):
            is_over = has_ended(hello.link.pid)  # asked first, as it may make a call until then
            self.is_given_up |= memory.has_calls or (
                not is_over and memory.seconds_since_start() > LEAST_SECONDS
            )
            if is_over and not self.is_given_up:
                self._challengers.remove((hello, memory))
                self._reception.drop(hello)
                memory.close()

    def ending(self, kind: bytes) -> bytes:
        """How the program has ended, by its last message. One that becomes another by exec has finished."""
        self.has_ended, self._length = True, self.memory.seconds_since_start(self.memory.exited_at)
        if self.memory.uses_mpi:
            return kind
        if kind == WITHDRAWN or (kind == HUNG_UP and self.memory.is_left_by_exec()):
            self.is_given_up |= not self.memory.has_calls
            return FINALIZE
        # Without calls, it may have gone by exec, and its successor too, before we could look.
        self._ends_the_job = self.is_launched and (kind != HUNG_UP or self.memory.has_calls)
        return HUNG_UP if self.memory.exit_status else kind
