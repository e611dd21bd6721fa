"""Devices wait for one that has more work, or whose host is late."""

from onlinetrace.analysis.devices import DeviceCause
from onlinetrace.analysis.ledger import Entry
from onlinetrace.model.findings import Evidence
from onlinetrace.model.work import LateRank


class UnevenDevices(DeviceCause):
    kind = "imbalance"
    after = ("imbalance", "service")

    def claim(self) -> None:
        """In collectives, where those show who was late. Otherwise they are idle for as long."""
        if self.books.measured.ranks == 1:
            return
        if self._late_ranks:
            self.ledger.take(Entry("collectives", self.waiting_in_collectives, cause=self.name))
        else:
            uneven = self.sums.count * self.sums.busiest.kernels - self.sums.kernels
            self.ledger.take(Entry("idle", uneven, cause=self.name))

    def gain(self, share: float) -> float:
        """Nothing, if the hosts' calls show it already."""
        if any(loss.kind == "imbalance" for loss in self.books.losses.values()):
            return 0
        gain = self.replays.gain({}, balanced=True)
        return gain if self._late_ranks else min(gain, share)

    def add_evidence(self, evidence: Evidence) -> None:
        if late := self._late_ranks:
            evidence.case = "late"
            # Only some late ranks are listed, and an estimate may be of more collectives than they are.
            exact = [
                collective.waiting or 0
                for collective in self.books.measured.collectives
                if not collective.estimated
            ]
            part = late[0].waiting / max(sum(rank.waiting for rank in late), sum(exact), 1e-12)
            evidence.figures = {"rank": late[0].rank, "part": part}
        else:
            evidence.figures = {"rank": self.sums.busiest.rank, "device": self.sums.busiest.device}

    @property
    def _late_ranks(self) -> list[LateRank]:
        """None are given unless the devices' own time shows the waiting. With gloo it is the hosts that wait."""
        devices = self.books.measured.devices
        return devices.late_ranks if devices and self.waiting_in_collectives else []
