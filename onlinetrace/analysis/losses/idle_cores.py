"""Cores were reserved for the job, and none of its threads used them."""

from functools import cached_property

from onlinetrace.analysis.cause import Cause
from onlinetrace.model.findings import Evidence

# How well the computing may scale to those cores. Only a run on them can tell.
_WORST, _LIKELY = 0.7, 0.9


class IdleCores(Cause):
    """It has no entries, since the ledger is of the ranks' time. Its share is of the cores'."""

    def share(self) -> float:
        """A job with a GPU takes the cores that come with it."""
        measured = self.books.measured
        if not (cores := measured.cores) or not cores.reserved or measured.devices or measured.warning("gpu"):
            return 0
        return max(1 - cores.threads / self._cores, 0)

    def gain(self, share: float) -> float:
        """A program that cannot use them saves core-hours, and no time."""
        if self._case == "serial":
            return share
        return _LIKELY * share * self.ledger.breakdown()["compute"]

    def gain_range(self, gain: float) -> tuple[float, float]:
        return (gain, gain) if self._case == "serial" else (gain * _WORST / _LIKELY, gain / _LIKELY)

    def add_evidence(self, evidence: Evidence) -> None:
        evidence.case, evidence.figures = self._case, {"cores": self._cores}

    @cached_property
    def _cores(self) -> int:
        """Whole ones: a core's second CPU adds little, and most jobs leave it empty on purpose."""
        cores = self.books.measured.cores
        return max(int(cores.given / cores.cpus_per_core), 1) if cores else 1

    @property
    def _case(self) -> str:
        measured = self.books.measured
        return "ranks" if measured.job.mpi else "threads" if measured.openmp else "serial"
