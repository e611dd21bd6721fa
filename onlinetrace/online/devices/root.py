"""The report's `devices`, `kernels` and `collectives`."""

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.model import work
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.online.devices.leaf import SUM
from onlinetrace.online.devices.replies import NAME, DeviceSums, seconds
from onlinetrace.online.feature import RunningSums

_LISTED_KERNELS, _LISTED_RANKS = 1000, 16


class DevicesRoot(RunningSums[Array | None, DeviceSums]):
    step = SUM
    live_only = False

    def request(self) -> Array | None:
        """The collectives that all their members have begun."""
        if not self._sums:
            return None
        arrivals = self._sums["arrivals"]
        complete = arrivals[arrivals["count"] == arrivals["members"]]
        return complete if len(complete) else None

    def before_report(self) -> None:
        if self.run.ranks.has_spans:
            super().before_report()
            if self.request() is not None:  # the hosts can now work out their waiting
                super().before_report()

    def add_fields(self, into: Documents, sums: DeviceSums) -> None:
        report = into.report
        report.devices = _devices(sums)
        report.kernels, report.collectives = _by_name(sums, is_live=self.run.ranks.taken is not None)
        if any(entry.estimated for entry in report.kernels) and sums["names"]["cuts"]:
            report.warn(Notice("dropped_spans", "names"))


def _devices(sums: DeviceSums) -> work.Devices:
    late = sums["late_ranks"]["rows"]
    late = late[np.argsort(-late["waiting"], kind="stable")[:_LISTED_RANKS]]
    devices = work.Devices(
        devices=[],
        work=None,
        in_calls=None,
        estimated=sums["estimated"] or bool((late["cuts"] < sums["late_ranks"]["cuts"]).any()),
        late_ranks=[work.LateRank(rank, count, waiting / 1e9) for rank, count, waiting, _ in late.tolist()],
        collectives=[
            work.LateCollective(sums["texts"][name].partition(":")[2], rank, waiting / 1e9)
            for _, _, rank, name, waiting in sums["earliest"].tolist()
        ],
    )
    if not sums["has_lost_cupti"]:
        devices.devices = [work.Device(*row) for row in sums["devices"].tolist()]
        devices.work, devices.in_calls = sums["work"], sums["in_calls"]
    if devices.devices:
        kernels, copies, collectives = sums["times"].tolist()
        busiest = work.Device(*sums["busiest"].item())
        devices.totals = work.DeviceTotals(
            sums["count"], kernels, copies, collectives, sums["most_active"], busiest
        )
    return devices


def _by_name(sums: DeviceSums, is_live: bool) -> tuple[list[work.Kernel], list[work.Collective]]:
    """Beside a job, the collectives that were not paired are taken to wait like those that were."""
    kernels, collectives = [], []
    rows = sums["names"]["rows"]
    rows = rows[np.argsort(-rows["time"], kind="stable")]
    for values, time in zip(rows.tolist(), seconds(rows).tolist(), strict=True):
        row: dict[str, int] = dict(zip(NAME.names or (), values, strict=True))
        name, kind, count = sums["texts"][row["key"]], sums["texts"][row["kind"]], row["count"]
        estimated = row["timed"] < count or row["cuts"] < sums["names"]["cuts"]
        if row["on_device"] and not sums["has_lost_cupti"]:
            kernels.append(work.Kernel(name, kind, count, time, estimated))
        if kind == "collective":
            library, _, operation = name.partition(":")
            size = None if row["unsized"] else row["bytes"]
            collective = work.Collective(operation, library, count, time, size, estimated=estimated)
            if row["paired"] == count or (is_live and row["paired"]):
                collective.waiting = time * row["waiting"] / max(row["paired_time"], 1)
                collective.estimated |= row["paired"] < count
            collectives.append(collective)
    return kernels[:_LISTED_KERNELS], collectives


FEATURE = DevicesRoot
