"""No delta is lost, and none is counted twice: each request says whose last reply was counted."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Generic

from onlinetrace.model import rank_sets
from onlinetrace.online.host import Host
from onlinetrace.online.step import P, R, Step

# Request numbers, each with the packed set of the ranks whose reply to it was the last to be counted.
Receipts = list[tuple[int, bytes]]


class Counted:
    """The front-end's side. Ranks that answer alike share an entry, so there is seldom more than one."""

    def __init__(self) -> None:
        self._ranks: dict[int, int] = {}

    def add(self, number: int, ranks: int) -> None:
        others = {earlier: known & ~ranks for earlier, known in self._ranks.items()}
        self._ranks = {key: known for key, known in (others | {number: ranks}).items() if known}

    def receipts(self) -> Receipts:
        return [(number, rank_sets.pack(ranks)) for number, ranks in self._ranks.items()]


def was_counted(receipts: Receipts, number: int, host: Host) -> bool:
    return any(key == number and rank_sets.unpack(ranks) & host.members for key, ranks in receipts)


@dataclass
class _Debt(Generic[R]):
    """What a host owes of one step."""

    number: int = 0  # of the request that it answered last
    sent: list[R | None] = field(default_factory=list)  # in that answer
    late: R | None = None


class Unacknowledged:
    """A host's side."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._debts: dict[str, _Debt[Any]] = defaultdict(_Debt)

    def answer(self, step: Step[P, R], params: P, number: int, receipts: Receipts) -> list[R | None]:
        """The step's value, and the earlier ones that were not counted."""
        debt = self._debts[step.name]
        sent, debt.sent = debt.sent, []
        if not was_counted(receipts, debt.number, self._host):
            for value in sent:
                self.postpone(step, value)
        debt.sent = [step.leaf(self._host, params), debt.late]
        debt.number, debt.late = number, None
        return debt.sent

    def postpone(self, step: Step[P, R], value: R | None) -> None:
        """Has the value sent as a late one."""
        if value is not None and step.delta:
            debt = self._debts[step.name]
            earlier = [] if debt.late is None else [debt.late]
            debt.late = step.merge([*earlier, step.delta(value)])
