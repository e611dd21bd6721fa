"""All that a kind of loss may look at: the ledger of a run, a group or a stage, and what it was filled from."""

from collections import defaultdict
from functools import cached_property

from onlinetrace.analysis.attribution import filled_ledger
from onlinetrace.analysis.functions import Sampled
from onlinetrace.analysis.ledger import Ledger
from onlinetrace.analysis.replays import DeviceReplays, Standing
from onlinetrace.analysis.totals import ExactTotals
from onlinetrace.model.detail import Pair
from onlinetrace.model.findings import Loss
from onlinetrace.model.report import Documents


class Books:
    def __init__(
        self,
        run: Documents,
        totals: ExactTotals,
        regions: list[Standing],
        devices: DeviceReplays | None = None,
    ) -> None:
        self._run, self.measured = run, run.report
        self.detail, self.sites = run.detail, run.sites
        self.totals, self.regions, self.devices = totals, regions, devices
        self.ledger = filled_ledger(totals, regions, run.report.hosts)
        self.losses: dict[str, Loss] = {}  # by cause, those that have been worked out so far
        # The share of the run that a network without cost would save, if a replay can tell.
        self.network_gain = None
        if any(region.replayed.is_paired for region in regions):
            self.network_gain = self.ledger.share(self.ledger.of("transfer")) * self.yield_of("transfer")

    def of_part(self, totals: ExactTotals, regions: list[Standing]) -> "Books":
        """Those of a stage or a group of this run, which need not sort its samples again."""
        part = Books(self._run, totals, regions)
        part.sampled = self.sampled
        return part

    @cached_property
    def sampled(self) -> Sampled:
        return Sampled(self.measured, self.detail)

    @cached_property
    def device_ledger(self) -> Ledger:
        """Seconds of a device, summed over the devices. What no loss takes is their time in kernels."""
        sums = self.measured.device_totals
        whole = (sums.count if sums else 1) * self.measured.elapsed
        return Ledger(whole, whole, {})

    @cached_property
    def once_only(self) -> set[Pair]:
        """The bursts that each rank runs just once or twice, as in setting up. A run that is one burst has none."""
        edges = () if self.measured.is_one_burst else self.detail.edges
        return {edge.pair for edge in edges if edge.count <= 2 * self.totals.ranks}

    @property
    def tracing(self) -> float:
        """The share of the ranks' time that we took."""
        return self.ledger.share(self.ledger.of("onlinetrace"))

    @property
    def cores_per_rank(self) -> float:
        threads = self.totals.threads
        return max(threads.thread_time / self.totals.whole, 1) if threads else 1

    def yield_of(self, column: str) -> float:
        """The part of that column's time which a replay without it saves. A rank may only wait elsewhere instead."""
        lost, saved = (times[column] for times in self._lost_and_saved)
        return min(max(saved / lost, 0), 1) if lost else 1

    def replayed_time(self, column: str) -> float:
        """How much of that column's time such a replay was tried on."""
        return self._lost_and_saved[0][column]

    @cached_property
    def _lost_and_saved(self) -> tuple[dict[str, float], dict[str, float]]:
        lost, saved = defaultdict[str, float](float), defaultdict[str, float](float)
        for region in self.regions:
            study, scale = region.replayed.study, region.seconds_per_nanosecond(self.totals.whole)
            for column in study.lost if region.replayed.is_paired else ():
                lost[column] += scale * study.lost[column]
                saved[column] += scale * study.saved[column]
        return lost, saved
