"""The rank that holds up a training job's steps."""

from onlinetrace.model.findings import Straggler
from onlinetrace.model.measured import Measured

# A straggler is behind the other ranks in one phase by so much of the run, and by so much of their time there.
_LEAST_LAG, _LEAST_EXCESS = 0.02, 0.1


def straggler(measured: Measured, phases: tuple[str, ...]) -> Straggler | None:
    """In the one of these phases where it is furthest behind. Waiting is left out."""
    if not (steps := measured.steps):
        return None
    lags = [
        (phase.slowest.working - phase.others, phase.others, phase)
        for phase in steps.phases
        if phase.name in phases and phase.others is not None
    ]
    for lag, others, phase in sorted(lags, key=lambda row: -row[0])[:1]:
        if lag > _LEAST_LAG * measured.elapsed and lag >= _LEAST_EXCESS * others:
            return Straggler(phase.slowest.rank, phase.name, lag / max(steps.count, 1))
    return None
