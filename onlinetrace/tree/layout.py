"""Decides which children a node keeps, and where it sends the others.

A node takes every host that connects, so that none goes unheard while the tree forms. Beside its own
host's agent it keeps `fan_out` *residents*. The others are *guests*, each sent on to a resident's relay.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from onlinetrace.tree.protocol import Message, Move, Promote

# Seconds for a relay to start, or for a guest to move, before another way is tried.
PATIENCE = 60.0


@dataclass(eq=False)
class Child:
    route: bytes  # ZeroMQ's name for the link
    host: str
    local: bool = False
    endpoints: list[str] = field(default_factory=list)  # of a relay
    attached: int = 1  # hosts in its subtree, as it last said
    load: int = 1  # the same, as counted here: its replies lag behind the hosts that are sent to it
    loaded_at: float = -math.inf
    relays: int = 0
    depth: int = 0
    clock_error: int = 0
    missed: int = 0  # questions left unanswered since it was last heard


@dataclass
class _Transfer:
    host: str  # of the resident that is to take the guest
    deadline: float
    ordered: bool = False


class Layout:
    def __init__(self, fan_out: int) -> None:
        self.children: dict[bytes, Child] = {}
        self._fan_out = fan_out
        self._residents: dict[str, Child] = {}
        self._guests: dict[Child, _Transfer | None] = {}
        self._promoted: dict[str, float] = {}  # hosts that owe a relay, and by when
        self.due = math.inf  # when `plan` next has work

    def add(self, child: Child) -> bool:
        """Take a child. A relay is taken only in place of its host's agent."""
        if child.endpoints:
            if self._promoted.pop(child.host, None) is None:
                return False
            self._guests[self._residents[child.host]] = None
            self._residents[child.host] = child
        elif not child.local:
            self._guests[child] = None
        self.children[child.route] = child
        self.due = -math.inf
        return True

    def remove(self, child: Child, moved_at: float | None) -> None:
        """Forget a child that has moved on, or is lost."""
        del self.children[child.route]
        transfer = self._guests.pop(child, None)
        if moved_at is not None and transfer and (resident := self._residents.get(transfer.host)):
            resident.load, resident.loaded_at = resident.load + (child.host != resident.host), moved_at
        if self._residents.get(child.host) is child:
            del self._residents[child.host]
            self._promoted.pop(child.host, None)
        self.due = -math.inf

    def plan(self, now: float) -> list[tuple[Child, Message]]:
        """The orders that bring the node nearer to its fan-out."""
        orders: list[tuple[Child, Message]] = []
        for guest, transfer in self._guests.items():
            if transfer and (transfer.deadline <= now or transfer.host not in self._residents):
                self._guests[guest] = None
        load = Counter(
            transfer.host
            for guest, transfer in self._guests.items()
            if transfer and transfer.host != guest.host
        )
        for resident in self._residents.values():
            if not load[resident.host] and now > resident.loaded_at + PATIENCE:
                resident.load = max(resident.attached, 1)
        for guest, transfer in list(self._guests.items()):
            if transfer is None:
                if len(self._residents) < self._fan_out and guest.host not in self._residents:
                    self._residents[guest.host] = guest
                    del self._guests[guest]
                    continue
                if (host := self._choose(guest, load, now)) is None:
                    continue
                load[host] += host != guest.host
                transfer = self._guests[guest] = _Transfer(host, now + PATIENCE)
            resident = self._residents[transfer.host]
            if resident.endpoints and not transfer.ordered:
                transfer.ordered = True
                orders.append((guest, Move([] if guest.host == resident.host else resident.endpoints)))
            elif not resident.endpoints and resident.host not in self._promoted:
                self._promoted[resident.host] = now + PATIENCE
                orders.append((resident, Promote()))
        self.due = min((t.deadline for t in self._guests.values() if t), default=math.inf)
        return orders

    def _choose(self, guest: Child, load: Counter[str], now: float) -> str | None:
        """Fill one subtree to its next full level before another: least depth, with fewest relays."""

        def preference(host: str) -> tuple[int, int]:
            hosts = self._residents[host].load + load[host]
            full = 1
            while full <= hosts:
                full = full * self._fan_out + 1
            return full, -hosts

        if guest.host in self._residents and self._residents[guest.host].endpoints:
            return guest.host
        able = [h for h in self._residents if h != guest.host and self._promoted.get(h, math.inf) > now]
        return min(able, key=preference, default=None)
