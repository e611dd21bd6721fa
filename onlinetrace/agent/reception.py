"""Answers handshakes, and knows which ranks were let in and have not started MPI yet.

This is the application's start-up path, so nothing that it imports may import NumPy or ZeroMQ.
"""

import os
import select
import time
from collections import Counter
from collections.abc import Callable

from onlinetrace.agent.front_end import FrontEnd
from onlinetrace.agent.handshake import TRY_AGAIN, Handshake
from onlinetrace.agent.process import Heartbeat, has_ended
from onlinetrace.agent.rank_socket import (
    HANDSHAKE,
    HELLO,
    TICKET,
    UNTRACED,
    RankLink,
    RankMessage,
    RankSocket,
)
from onlinetrace.agent.setup import Decision, decide
from onlinetrace.agent.trouble import say_once
from onlinetrace.job import Job

LATE_RANKS = 0.5  # seconds to stay for ranks that the launcher has announced, once all others have ended
_MOST_TICKETS = 512  # that we keep, as each takes a descriptor


class Reception:
    def __init__(self, rank_socket: RankSocket) -> None:
        self.rank_socket = rank_socket
        self.front_end: FrontEnd | None = None
        self.launched: set[int] = set()
        self.pids: dict[int, int] = {}  # of the processes that onlinetrace-run has become, by rank
        self.starting: dict[int, int] = {}  # those that no recorder has spoken for yet
        self.explained = False  # why a rank runs untraced
        self.longest_wait = 0.0  # the seconds for which a rank has waited for its answer
        self.trials = Counter[str]()  # the provisional recordings that each program has begun
        self._jobs: dict[int, Job] = {}  # as each rank last asked for it
        self._mpi_has_started = False
        self._set_aside: list[RankMessage] = []
        self._tickets = 0
        self._greeted: set[int] = set()
        self._expected: int | None = None
        self._decisions: dict[object, Decision] = {}

    @property
    def job(self) -> Job | None:
        """The lowest rank's settings win."""
        return self._jobs[min(self._jobs)] if self._jobs else None

    def wait_for_mpi(
        self, heartbeat: Heartbeat, prepare: Callable[[], bool] = lambda: False
    ) -> RankMessage | None:
        """Serve until a recorder speaks, and return its message; or until all ranks have ended without.

        Once all have been let in, `prepare` is called between messages. It returns whether it had work.
        """
        last_heard = time.monotonic()
        while True:
            heartbeat.beat()
            if self._set_aside:
                self.rank_socket.listen_to(self._set_aside[0].link)
                return self._set_aside.pop(0)
            is_idle = len(self._greeted) == self._expected and not self._has_mail()
            busy = bool(self.starting) and is_idle and prepare()
            pause = 0.05 if time.monotonic() - last_heard < 5 else 0.5
            for message in self.rank_socket.read(0 if busy else pause):
                last_heard = time.monotonic()
                if not self.handle(message) and message.kind == HELLO:
                    self._mpi_has_started = True
                    return message
                if message.memory >= 0:
                    os.close(message.memory)
            self.take_ended()
            all_came = len(self._greeted) == self._expected or time.monotonic() - last_heard > LATE_RANKS
            if all_came and not self.starting and not self._has_mail():
                return None

    def handle(self, message: RankMessage) -> bool:
        """Returns whether the message was for the reception."""
        if message.kind == UNTRACED:
            self.explain(message.body.decode(errors="replace"))
        elif message.kind == HANDSHAKE:
            try:
                handshake = Handshake.decode(message.body)
            except ValueError:
                self.rank_socket.dropped += 1
            else:
                self._answer(message, handshake)
        elif message.kind == TICKET:
            self._tickets += 1
            if self._tickets > _MOST_TICKETS:
                os.close(message.memory)
            return True
        else:
            if (program := message.provisional_program) is not None:
                self.trials[program] += 1
            return False
        self.rank_socket.hang_up(message.link)
        return True

    def start_front_end(self, job: Job) -> FrontEnd | None:
        try:
            self.front_end = FrontEnd(job)
        except OSError as error:
            self.explain(
                f"the job runs untraced: cannot start its front-end in {job.parent}: {error.strerror}."
            )
        return self.front_end

    def explain(self, why_untraced: str) -> None:
        self.explained = True
        say_once(why_untraced)

    def say_nothing_was_kept(self) -> None:
        if not self.job or 0 not in self.launched or self.explained:
            return
        name = self.job.command[0]
        if self.job.size == 1:
            why = f"{name} ran only brief commands, or a program that cannot be traced or never called its MPI_Init."
        else:
            why = (
                f"{name} ended before any call of MPI_Init was seen, or any use of OpenCL or PyTorch. "
                "A job without those must have one rank."
            )
        self.explain(f"{why} Nothing was kept.")

    def set_aside(self, hello: RankMessage) -> None:
        """Until `wait_for_mpi` returns it."""
        self.rank_socket.ignore(hello.link)
        self._set_aside.append(hello)

    def drop(self, hello: RankMessage) -> None:
        if hello in self._set_aside:
            self._set_aside.remove(hello)
        os.close(hello.memory)
        self.rank_socket.hang_up(hello.link)

    def turn_away(self, hello: RankMessage) -> None:
        """Any command may begin a provisional recording, so nothing is said of one."""
        if hello.provisional_program is None:
            self.refuse_second_program(hello.link)
        self.drop(hello)

    def refuse_second_program(self, link: RankLink) -> None:
        self.explain("a rank started a second program, which runs untraced.")
        self.rank_socket.hang_up(link)

    def take_ended(self) -> list[int]:
        """The ranks that have ended without starting MPI since the last call."""
        ended = [rank for rank, pid in self.starting.items() if has_ended(pid)]
        for rank in ended:
            del self.starting[rank]
        return ended

    def _has_mail(self) -> bool:
        return bool(select.select([self.rank_socket], [], [], 0)[0])

    def _answer(self, message: RankMessage, handshake: Handshake) -> None:
        rank = handshake.rank
        if rank in self.starting and not has_ended(self.starting[rank]):
            message.link.send(decide(handshake, self.rank_socket.name, nested=True).first_answer)
            return
        if rank in self._greeted and self._mpi_has_started:
            message.link.send(TRY_AGAIN)  # the job step's next program needs an agent of its own
            return
        self._greeted.add(rank)
        self._expected = handshake.local_size or handshake.size
        question = (handshake.words, handshake.cwd, *handshake.environment.values())
        if is_first := question not in self._decisions:
            self._decisions[question] = decide(handshake, self.rank_socket.name)
        decision = self._decisions[question]
        if handshake.waits_since:
            sent = message.link.send(decision.first_answer if is_first else decision.answer)
            self.longest_wait = max((time.monotonic_ns() - handshake.waits_since) / 1e9, self.longest_wait)
            if is_first and decision.first_answer != decision.answer:
                # The launcher kills all ranks when one exits with an error, so this one must print first.
                printed = select.poll()
                printed.register(message.link.socket, select.POLLIN)
                printed.poll(1000)
            if not sent:
                return
        elif decision.obstacle:
            self.explain(decision.obstacle)
        if decision.job is None:
            return
        self.launched.add(rank)
        self.starting[rank] = self.pids[rank] = message.link.pid
        self._jobs[rank] = decision.job
