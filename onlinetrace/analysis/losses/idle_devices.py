"""Devices have no work: they wait for the host, or for launches to take effect."""

from onlinetrace.analysis.devices import AT_ONCE, DeviceCause, device_efficiency
from onlinetrace.analysis.ledger import Entry
from onlinetrace.model.findings import LEAST_PART, Evidence


class IdleDevices(DeviceCause):
    kind = "device"
    after = ("input", "io", "uneven_devices")

    def claim(self) -> None:
        active = self.sums.kernels + self.sums.copies + self.sums.collectives
        uneven = sum(entry.time for entry in self.ledger.in_columns("idle"))
        self.ledger.take(Entry("idle", self.ledger.whole - active - uneven, cause=self.name))

    def gain(self, share: float) -> float:
        """Without what the hosts' input and I/O are said to gain."""
        elsewhere = sum(loss.gain or 0 for name, loss in self.books.losses.items() if name in ("input", "io"))
        return min(
            self.replays.gain(dict.fromkeys(("compute", "runtime", "launch", "wait"), AT_ONCE)) - elsewhere,
            share,
        )

    def add_evidence(self, evidence: Evidence) -> None:
        measured, samples = self.books.measured, self.books.detail.samples
        idle, efficiency = self.ledger.share(self.entries), device_efficiency(measured)
        if efficiency and efficiency.offload < idle / 2:  # the hosts are hardly outside the devices' calls
            evidence.case = "latency"
        elif samples:
            function, share = self.books.sampled.largest(lambda stack: stack.state != "mpi")
            part = share * samples.time / measured.ranks / measured.elapsed / idle
            evidence.function = function if part >= LEAST_PART else None
