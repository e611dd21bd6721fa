"""What moving ranks between groups would gain."""

from onlinetrace.ranges import parse_ranks
from onlinetrace.store.layout import Json
from onlinetrace.structure.groups import best_sizes
from onlinetrace.units import several

_WORTH_MOVING = 0.05  # of the run


def name(group: Json) -> str:
    ranks = group["ranks"] if len(group["ranks"]) < 40 else f"{group['ranks'].split(',')[0]},..."
    return f"rank{'s' * (group['size'] > 1)} {ranks}"


def better_sizes(groups: list[Json], elapsed: float) -> tuple[list[int], float] | None:
    """How many ranks each should have, and the share of the run that this would save if all scaled perfectly."""
    if len(groups) < 2 or not all(group["load"] for group in groups):
        return None
    sizes, work = (
        [group["size"] for group in groups],
        [group["size"] * group["load"]["mean"] for group in groups],
    )
    best = best_sizes(sizes, work)
    now, then = (max(own / size for own, size in zip(work, each, strict=True)) for each in (sizes, best))
    gain = (now - then) / elapsed
    return (best, gain) if gain >= _WORTH_MOVING else None


def advice(groups: list[Json], elapsed: float) -> str | None:
    if not (found := better_sizes(groups, elapsed)):
        return None
    changes = [(size - group["size"], group) for size, group in zip(found[0], groups, strict=True)]
    givers, takers = (
        " and ".join(name(group) for more, group in changes if sign * more > 0) for sign in (-1, 1)
    )
    moved = several(sum(more for more, _ in changes if more > 0), "rank")
    return (
        f"Moving {moved} from the group of {givers} to that of {takers} would save up to {found[1]:.0%} of the run, "
        "if each group scales perfectly."
    )


def members(groups: list[Json]) -> tuple[tuple[int, ...], ...]:
    """Nothing if all ranks are one group."""
    return tuple(tuple(parse_ranks(group["ranks"])) for group in groups) if len(groups) > 1 else ()
