"""The report's `devices`, `kernels` and `collectives`."""

from collections.abc import Iterator

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.model.old_report import Json
from onlinetrace.online.devices.leaf import SUM
from onlinetrace.online.feature import RunningSums
from onlinetrace.online.old_draft import Report

_MOST_KERNELS, _MOST_RANKS = 1000, 16


class Devices(RunningSums):
    step, subject = SUM, "The devices' figures"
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
            if self.request() is not None:
                super().before_report()

    def add_fields(self, into: Report, sums: Json | None) -> None:
        if not sums:
            into.add(devices=None, kernels=[], collectives=[])
            return
        names, texts, shown = list(self._names(sums)), sums["texts"], not sums["has_lost_cupti"]
        late = sums["late"][np.argsort(-sums["late"]["waiting"], kind="stable")[:_MOST_RANKS]]
        into.add(
            devices={
                "devices": sums["devices"] * shown,
                "work": sum(each["time"] for each in names if each["on_device"]) if shown else None,
                "in_calls": sums["in_calls"] if shown else None,
                "estimated": sums["estimated"],
                "late_ranks": [
                    {"rank": rank, "count": count, "waiting": time / 1e9}
                    for rank, count, _, time in late.tolist()
                ],
                "collectives": [
                    {"name": texts[name].partition(":")[2], "rank": rank, "waiting": time / 1e9}
                    for _, _, rank, name, time in sums["first"].tolist()
                ],
            },
            kernels=[
                {field: each[field] for field in ("name", "kind", "count", "time", "estimated")}
                for each in names
                if each["on_device"] and shown
            ][:_MOST_KERNELS],
            collectives=[
                dict(zip(("library", "name"), each["name"].split(":", 1), strict=True))
                | {field: each[field] for field in ("count", "bytes", "time", "waiting")}
                | {"estimated": each["estimated"] or each["partly_paired"]}
                for each in names
                if each["kind"] == "collective"
            ],
        )

    def _names(self, sums: Json) -> Iterator[Json]:
        """Counts are exact. Spans that were not timed or paired are taken to be like those that were."""
        paired = {key: rest for key, *rest in sums["waiting"].tolist()}
        is_live = self.run.overhead.taken is not None
        for key, kind, on_device, count, timed, time, size, unsized in sorted(
            sums["names"].tolist(), key=lambda row: -row[5]
        ):
            known, known_time, waiting = paired.get(key, (0, 0, 0))
            seconds = time / 1e9 * count / max(timed, 1)
            says_waiting = known == count or (is_live and known > 0)
            yield {
                "name": sums["texts"][key],
                "kind": sums["texts"][kind],
                "on_device": on_device,
                "count": count,
                "time": seconds,
                "bytes": None if unsized else size,
                "waiting": seconds * waiting / max(known_time, 1) if says_waiting else None,
                "estimated": timed < count,
                "partly_paired": says_waiting and known < count,
            }


FEATURE = Devices
