"""Busy code was compiled without optimisation, or with checks that are meant for debugging."""

from typing import ClassVar

from onlinetrace.analysis.handicaps import Handicapped, Speedup
from onlinetrace.model.detail import SampledFunction


class Build(Handicapped):
    # The sanitizers' own manuals give their slowdowns. Code that waits for memory gains least from any of these.
    speedups: ClassVar = {
        "-O0": Speedup(1.5, 3, 10),
        "-fsanitize=address": Speedup(1.4, 2, 5),
        "-fsanitize=thread": Speedup(3, 8, 15),
        "-fsanitize=memory": Speedup(1.5, 3, 6),
        "-fsanitize=undefined": Speedup(1.05, 1.3, 3),
        "--coverage": Speedup(1.05, 1.3, 3),
        "-pg": Speedup(1.02, 1.3, 3),
    }

    def is_mended(self, function: SampledFunction, largest: SampledFunction) -> bool:
        """Any option but -O0 also brings its own library."""
        return function.handicap == largest.handicap and (
            function.handicap != "-O0" or function.module == largest.module
        )
