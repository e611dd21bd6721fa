"""The slow iterations that may turn out to be the job's worst."""

from dataclasses import dataclass

from onlinetrace.online.stages.tracker import IterationTracker, Slow
from onlinetrace.structure.stages import TrackedStage
from onlinetrace.structure.worst import MOST_WORST

# How far off a boundary between stages may be: in nanoseconds, and as a part of the windows that it lay in.
_BOUNDARY_ERROR, _BOUNDARY_ERROR_PART = 0.5e9, 0.1


@dataclass(frozen=True, eq=False)
class SlowCandidate:
    slow: Slow
    stage: TrackedStage
    tracker: IterationTracker


class Slowest:
    """Until a later window has gone on with its stage, a slow iteration may be the beginning of a slower stage.

    So the worst of those in doubt are held beside the worst of the others, and cannot crowd them out.
    """

    def __init__(self) -> None:
        self.candidates: list[SlowCandidate] = []  # the worst first
        self._sure_to = 0

    @property
    def worst(self) -> list[SlowCandidate]:
        return self.candidates[:MOST_WORST]

    @property
    def excess_to_beat(self) -> float:
        return self.worst[-1].slow.excess if len(self.worst) == MOST_WORST else 0

    def add(self, new: SlowCandidate) -> None:
        """Unless it is known already."""
        if not any(new.slow.is_same(known.slow) for known in self.candidates):
            self._choose([*self.candidates, new])

    def confirm(self, until: int) -> None:
        """The stage has gone on past this time."""
        self._sure_to = until
        self._choose(self.candidates)

    def review(self, old_end: int, since: int, new: TrackedStage, alarming: float) -> None:
        """A new stage has begun, some time after `since`. What lies between two stages, or is usual in the new
        one, is no slow iteration."""
        surely_old = old_end - _BOUNDARY_ERROR - _BOUNDARY_ERROR_PART * (new.reference.start - since)

        def stands(slow: Slow) -> bool:
            length = slow.end - slow.start
            between = abs(slow.middle - new.start) < length + _BOUNDARY_ERROR
            return slow.middle < since or (not between and (slow.end < surely_old or length > alarming))

        self.candidates = [candidate for candidate in self.candidates if stands(candidate.slow)]

    def _choose(self, candidates: list[SlowCandidate]) -> None:
        ranked = sorted(candidates, key=lambda candidate: -candidate.slow.excess)
        sure = [candidate for candidate in ranked if candidate.slow.end <= self._sure_to]
        chosen = {*ranked[:MOST_WORST], *sure[:MOST_WORST]}
        self.candidates = [candidate for candidate in ranked if candidate in chosen]
