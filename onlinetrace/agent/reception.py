"""Answers knocks, and knows which ranks were let in and have not started MPI yet.

This is the application's start-up path, so nothing that it imports may import NumPy or ZeroMQ.
"""

import select
import time

from onlinetrace.agent.door import HELLO, KNOCK, UNTRACED, Door, Message
from onlinetrace.agent.front_end import FrontEnd
from onlinetrace.agent.knock import TRY_AGAIN, Knock
from onlinetrace.agent.process import Heartbeat, has_ended
from onlinetrace.agent.setup import Decision, decide
from onlinetrace.agent.trouble import say_once
from onlinetrace.job import Job

LATE_RANKS = 0.5  # seconds to stay for ranks that the launcher has announced, once all others have ended


class Reception:
    def __init__(self, door: Door) -> None:
        self.door = door
        self.job: Job | None = None
        self.front_end: FrontEnd | None = None
        self.launched: set[int] = set()
        self.starting: dict[int, int] = {}  # each rank's pid
        self.explained = False  # why a rank runs untraced
        self._knocked: set[int] = set()
        self._expected: int | None = None
        self._decisions: dict[object, Decision] = {}

    def wait_for_mpi(self, heartbeat: Heartbeat) -> Message | None:
        """Serve until a recorder speaks, and return its message; or until all ranks have ended without."""
        last_heard = time.monotonic()
        while True:
            heartbeat.beat()
            for message in self.door.read(0.05 if time.monotonic() - last_heard < 5 else 0.5):
                last_heard = time.monotonic()
                if not self.handle(message) and message.kind == HELLO:
                    return message
            self.take_ended()
            all_came = len(self._knocked) == self._expected or time.monotonic() - last_heard > LATE_RANKS
            if all_came and not self.starting and not select.select([self.door], [], [], 0)[0]:
                return None

    def handle(self, message: Message) -> bool:
        """Returns whether the message was for the reception."""
        if message.kind == UNTRACED:
            self.explain(message.body.decode(errors="replace"))
        elif message.kind == KNOCK:
            try:
                knock = Knock.decode(message.body)
            except ValueError:
                self.door.dropped += 1
            else:
                self._answer(message, knock)
        else:
            return False
        self.door.hang_up(message.link)
        return True

    def explain(self, why_untraced: str) -> None:
        self.explained = True
        say_once(why_untraced)

    def take_ended(self) -> list[int]:
        """The ranks that have ended without starting MPI since the last call."""
        ended = [rank for rank, pid in self.starting.items() if has_ended(pid)]
        for rank in ended:
            del self.starting[rank]
        return ended

    def _answer(self, message: Message, knock: Knock) -> None:
        if knock.rank in self._knocked:  # the job step's next program, which needs an agent of its own
            message.link.send(TRY_AGAIN)
            return
        self._knocked.add(knock.rank)
        self._expected = knock.local_size or knock.size
        question = (knock.words, knock.cwd, *knock.environment.values())
        if question in self._decisions:
            decision = self._decisions[question]
            sent = message.link.send(decision.answer)
        else:
            decision = self._decisions[question] = decide(knock, self.door.name)
            sent = message.link.send(decision.first_answer)
            if decision.first_answer != decision.answer:
                # The launcher kills all ranks when one exits with an error, so this one must print first.
                printed = select.poll()
                printed.register(message.link.socket, select.POLLIN)
                printed.poll(1000)
        if not sent or decision.job is None:
            return
        self.launched.add(knock.rank)
        self.starting[knock.rank] = message.link.pid
        if knock.rank == 0 or self.job is None:
            self.job = decision.job
        if knock.rank == 0 and knock.size:
            self.front_end = FrontEnd(decision.job)
