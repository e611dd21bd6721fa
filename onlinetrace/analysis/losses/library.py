"""Linear algebra runs in the reference BLAS, which was written to be read and not to be fast."""

from typing import ClassVar

from onlinetrace.analysis.handicaps import Handicapped, Speedup


class Library(Handicapped):
    # Products of matrices can reuse what is in the cache. The lower levels mostly wait for memory.
    speedups: ClassVar = {
        "blas3": Speedup(3, 8, 30),
        "blas2": Speedup(1.2, 2, 5),
        "blas1": Speedup(1, 1.5, 4),
    }
