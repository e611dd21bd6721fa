"""Gives stacks their functions and lines."""

from itertools import dropwhile

import numpy as np

from onlinetrace.model.endings import CodeFrame
from onlinetrace.model.sample_records import Taken
from onlinetrace.online.samples.functions import Functions, Level
from onlinetrace.online.samples.shaping import UNKNOWN_CALLERS, Shaper, is_c_library
from onlinetrace.online.sites import Sites
from onlinetrace.online.stacks.leaf import Spot
from onlinetrace.sources.live.sampler import FRAME


class StackNames:
    def __init__(self, sites: Sites) -> None:
        self._sites, self._functions = sites, Functions(sites.namer)
        self._shaper = Shaper(self._functions)

    def frames(self, spot: Spot, texts: dict[int, str]) -> list[CodeFrame]:
        """The innermost first."""
        if spot.site is not None:
            return self._of_site(spot.site)
        if not spot.frames:
            return []
        frames = np.frombuffer(spot.frames, FRAME)
        self._functions.learn(frames, texts)
        flags = Taken(spot.flags)
        levels = self._shaper.shape(
            self._functions.levels(frames), Taken.IN_MPI in flags, Taken.WHOLE in flags
        ).levels
        # Of the C library's frames, only the one that the program called says anything.
        inside = len(levels) - len(list(dropwhile(self._is_in_c_library, reversed(levels))))
        named = [self._frame(level) for level in reversed(levels[: len(levels) - max(inside - 1, 0)])]
        return named[:-1] if named[-1].function == UNKNOWN_CALLERS else named

    def _is_in_c_library(self, level: Level) -> bool:
        return is_c_library(self._functions.listed[level.function].path)

    def _frame(self, level: Level) -> CodeFrame:
        function = self._functions.listed[level.function]
        file, line = level.line or (function.path if function.is_python else None, None)
        return CodeFrame(function.name, file, line, function.is_own)

    def _of_site(self, site: int) -> list[CodeFrame]:
        name = self._sites(site)
        callers = [
            CodeFrame(frame.function or frame.code or "", frame.file, frame.line, frame.own)
            for frame in name.stack or []
        ]
        return [CodeFrame(name.call), *callers] if name.call else callers
