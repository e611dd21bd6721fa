"""Finds the stretches to leave out of an archive, as its events are read in order. Times are nanoseconds."""

from onlinetrace.sources.imports.left_out import LeftOut


class Stoppages:
    """The reader says which lanes are in each state, and calls `advance` before each event."""

    def __init__(self, left_out: LeftOut) -> None:
        self.now = 0
        self.tracer_time = 0  # of all that is left out, the part that is not MPI's start or end
        self.starting_or_ending: set[int] = set()
        self.switched_off: set[int] = set()
        self.flushing_until = 0  # when the last lane will have written its buffer
        self._left_out = left_out

    def advance(self, now: int) -> None:
        before, self.now = self.now, now
        if self.starting_or_ending:
            self._left_out.add(before, now)
        elif self.switched_off or self.flushing_until > before:
            end = now if self.switched_off else min(now, self.flushing_until)
            self._left_out.add(before, end)
            self.tracer_time += end - before
