"""Devices copy data, and no kernel runs meanwhile."""

from onlinetrace.analysis.devices import AT_ONCE, DeviceCause
from onlinetrace.analysis.ledger import Entry


class DeviceCopies(DeviceCause):
    kind = "transfer"

    def claim(self) -> None:
        self.ledger.take(Entry("copies", self.sums.copies, cause=self.name))

    def gain(self, share: float) -> float:
        return self.replays.gain({"copy": AT_ONCE})
