"""Devices exchange data in collectives, and no kernel runs meanwhile."""

from onlinetrace.analysis.devices import AT_ONCE, DeviceCause
from onlinetrace.analysis.ledger import Entry


class DeviceCollectives(DeviceCause):
    kind = "transfer"

    def claim(self) -> None:
        self.ledger.take(
            Entry("collectives", self.sums.collectives - self.waiting_in_collectives, cause=self.name)
        )

    def gain(self, share: float) -> float:
        return self.replays.gain({"collective": AT_ONCE})
