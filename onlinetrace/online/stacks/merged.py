"""All ranks' stacks, merged, with the likeliest culprit first."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from onlinetrace.model import rank_sets
from onlinetrace.model.endings import CodeFrame, MergedStack, ThreadKind
from onlinetrace.online.run_state import RunState
from onlinetrace.online.stacks.leaf import TAKE, Spot
from onlinetrace.online.stacks.naming import StackNames

# In the name of a library's function in which a thread waits for other threads, or for its children.
# pthread_join jumps to one that has no name.
_WAITS_FOR_HELPERS = re.compile(
    r"join|wait|barrier|sem_|DataLoader|Queue|Future|Result|Pool|Connection|Popen|system$|pclose|^libc.*\+0x",
    re.IGNORECASE,
)
_TAKES_A_LOCK = re.compile(r"(?<!c)lock|acquire", re.IGNORECASE)


class _Place(NamedTuple):
    state: str
    thread: ThreadKind
    frames: tuple[CodeFrame, ...]


def merged_stacks(run: RunState, suspects: Sequence[int] = ()) -> list[MergedStack]:
    """`suspects` are sets of ranks, the likeliest first. Otherwise it is the few that are outside calls."""
    if not (reply := run.tree.ask(TAKE, None).value):
        return []
    spots = [(Spot(*spot), rank_sets.unpack(ranks)) for spot, ranks in reply["spots"]]
    run.sites.learn({spot.site for spot, _ in spots if spot.site is not None})
    names, places = StackNames(run.sites), defaultdict[_Place, int](int)
    for spot, ranks in spots:
        places[_Place(spot.state, spot.thread, tuple(names.frames(spot, reply["texts"])))] |= ranks

    def likeliest_first(place: _Place) -> tuple[int, bool, int, int, int]:
        ranks = places[place]
        suspicion = next((at for at, members in enumerate(suspects) if members & ranks), len(suspects))
        own_frames = sum(frame.own for frame in place.frames)
        return suspicion, place.state == "waiting", ranks.bit_count(), ranks & -ranks, -own_frames

    ordered, by_likelihood = dict[_Place, None](), sorted(places, key=likeliest_first)
    for main in (place for place in by_likelihood if place.thread == "main"):
        helpers = [
            place for place in by_likelihood if place.thread != "main" and places[place] & places[main]
        ]
        ordered |= dict.fromkeys([*helpers, main] if _waits_for_helpers(main) else [main, *helpers])
    return [_stack(place, places[place]) for place in ordered]


def _waits_for_helpers(main: _Place) -> bool:
    callees = [frame.function for frame in takewhile(lambda frame: not frame.own, main.frames)]
    if main.state == "waiting" or not callees or _TAKES_A_LOCK.search(callees[-1]):
        return False
    return any(map(_WAITS_FOR_HELPERS.search, callees))


def _stack(place: _Place, ranks: int) -> MergedStack:
    listed = rank_sets.listed(ranks)
    return MergedStack(listed.ranks, listed.count, place.state, place.thread, list(place.frames))
