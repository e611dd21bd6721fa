"""Lists of ranks in words."""

from onlinetrace.model.notices import RankList
from onlinetrace.ranges import parse_ranks

_MOST_SPANS = 6


def short_list(ranks: str, count: int | None) -> str:
    """Such as `0-3,7`, or `0,2,4,6,8,10 and 44 more`. Without a count, it is as an earlier release wrote it."""
    if count is None or ranks.count(",") < _MOST_SPANS:
        return ranks
    shown = ",".join(ranks.split(",")[:_MOST_SPANS])
    return f"{shown} and {count - len(parse_ranks(shown)):,} more"


def who(listed: RankList) -> str:
    """Such as `rank 3` or `ranks 0-3,7`."""
    return f"rank{'s' * (listed.count != 1)} {short_list(listed.ranks, listed.count)}"
