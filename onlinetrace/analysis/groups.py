"""What moving ranks between groups would gain."""

from onlinetrace.model.detail import GroupSums
from onlinetrace.model.findings import RankMove
from onlinetrace.model.notices import RankList
from onlinetrace.ranges import parse_ranks
from onlinetrace.structure.groups import best_sizes

_WORTH_MOVING = 0.05  # of the run


def better_sizes(groups: list[GroupSums], elapsed: float) -> tuple[list[int], float] | None:
    """How many ranks each should have, and the share of the run that this would save if all scaled perfectly."""
    work = [group.size * group.load.mean for group in groups if group.load]
    if len(groups) < 2 or len(work) < len(groups):
        return None

    def longest(sizes: list[int]) -> float:
        return max(time / size for time, size in zip(work, sizes, strict=True))

    sizes = [group.size for group in groups]
    best = best_sizes(sizes, work)
    gain = (longest(sizes) - longest(best)) / elapsed
    return (best, gain) if gain >= _WORTH_MOVING else None


def rank_move(groups: list[GroupSums], elapsed: float) -> RankMove | None:
    if not (better := better_sizes(groups, elapsed)):
        return None
    move = RankMove(0, [], [], better[1])
    for group, size in zip(groups, better[0], strict=True):
        if size != group.size:
            (move.takers if size > group.size else move.givers).append(RankList.of(parse_ranks(group.ranks)))
            move.count += max(size - group.size, 0)
    return move
