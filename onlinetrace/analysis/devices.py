"""What the losses of devices have in common, and their efficiency."""

from onlinetrace.analysis.books import Books
from onlinetrace.analysis.cause import Cause
from onlinetrace.arrays import ratio
from onlinetrace.model.findings import DeviceEfficiency
from onlinetrace.model.measured import Measured

AT_ONCE = 1e9  # times faster


class DeviceCause(Cause):
    """Its gain comes from a replay, and can exceed its share, since one device holds up the others."""

    of_devices = True

    def __init__(self, name: str, books: Books) -> None:
        super().__init__(name, books)
        assert books.devices and books.measured.device_totals
        self.replays, self.sums = books.devices, books.measured.device_totals

    @property
    def waiting_in_collectives(self) -> float:
        """The part of their time in collectives, outside kernels, that is before the last member begins."""
        nccl = [collective for collective in self.books.measured.collectives if collective.library == "nccl"]
        part = ratio(
            sum(collective.waiting or 0 for collective in nccl), sum(collective.time for collective in nccl)
        )
        return self.sums.collectives * (part or 0)


def device_efficiency(measured: Measured) -> DeviceEfficiency | None:
    """Collectives count as communication, like copies."""
    if not (measured.devices and (sums := measured.device_totals) and measured.elapsed > 0):
        return None
    mean, most = sums.kernels / sums.count, sums.busiest.kernels
    # A file's calls are its devices' own.
    in_mpi = 0 if measured.source else sum(call.time for call in measured.calls.values())
    outside_mpi = max(measured.ranks * measured.elapsed - in_mpi, 1e-9)
    return DeviceEfficiency(
        parallel=min(mean / measured.elapsed, 1),
        offload=max(1 - (measured.devices.in_calls or 0) / outside_mpi, 0),
        load_balance=ratio(mean, most),
        communication=ratio(most, sums.most_active),
        orchestration=min(sums.most_active / measured.elapsed, 1),
    )
