"""What the losses that are mended by sharing work out have in common."""

from onlinetrace.analysis.cause import Cause

# A rank that waits absorbs the others' jitter, and leaves them the memory's bandwidth. So once all work, what is left
# of the run may take this much longer. A small change cannot bring much of that, so it keeps a part of its gain.
_SLOWER_TOGETHER, _KEPT = 0.13, 0.6
_SAMPLING_ERROR = 0.01  # of the run


class SharedOut(Cause):
    is_computing = True

    def gain_range(self, gain: float) -> tuple[float, float]:
        return max(gain - _SLOWER_TOGETHER * (1 - gain), _KEPT * gain), gain + _SAMPLING_ERROR
