"""Amdahl's and Gustafson's laws, fitted. Each is a straight line in 1/ranks."""

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from onlinetrace.arrays import Array
from onlinetrace.compare.noise import CONFIDENCE, DEVIATIONS, UNSEEN, Interval

# Two sizes fit any line exactly, and so say nothing of how well it fits.
FEWEST_SIZES = 3


class LawFit(Struct):
    law: str
    serial_fraction: float
    interval: Interval
    misfit: float


class Line:
    """y = a + b x by least squares on relative errors, since noise grows with the time."""

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        design = np.column_stack([np.ones_like(x, float), x]) / np.asarray(y)[:, None]
        inverse = np.linalg.pinv(design)
        self.terms: Array = inverse.sum(axis=1)
        errors, freedom = design @ self.terms - 1, len(design) - 2
        self.misfit = float(np.sqrt(np.mean(errors**2)))
        scatter = float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(errors @ errors / freedom))
        # A few runs can fall on a line by luck.
        self._reach = max(scatter, DEVIATIONS * UNSEEN)
        self._covariance = inverse @ inverse.T

    def share(self, term: int) -> tuple[float, float]:
        """One term's share of a + b, and half the width of its interval."""
        share = float(self.terms[term] / self.terms.sum())
        slope = (np.eye(2)[term] - share) / self.terms.sum()
        return share, self._reach * float(np.sqrt(slope @ self._covariance @ slope))

    def at(self, x: float) -> tuple[float, float]:
        """The value, and half the width of the interval for one more run."""
        point = np.array([1, x])
        value = float(point @ self.terms)
        return value, self._reach * float(np.sqrt(point @ self._covariance @ point + value**2))


def amdahl(ranks: Array, times: Array) -> LawFit:
    """A fixed problem takes serial + parallel / ranks. The serial fraction is that of a run on one rank."""
    return _fit("amdahl", Line(1 / ranks, times), 0)


def gustafson(ranks: Array, busy: Array) -> LawFit:
    """With one rank at work for a share s of the time, the mean rank computes for 1 - s + s / ranks of it."""
    return _fit("gustafson", Line(1 / ranks, busy), 1)


def _fit(law: str, line: Line, serial_term: int) -> LawFit:
    share, half = line.share(serial_term)
    low, share, high = np.clip([share - half, share, share + half], 0, 1).tolist()
    return LawFit(law, share, (low, high), line.misfit)
