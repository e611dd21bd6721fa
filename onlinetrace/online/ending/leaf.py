"""How a host's ranks ended."""

from itertools import chain
from typing import Annotated, Literal, TypedDict

from onlinetrace.model.sample_records import Ended, Taken
from onlinetrace.online import merging
from onlinetrace.online.host import Host, Rank
from onlinetrace.online.memory.leaf import MemoryLeaf
from onlinetrace.online.stacks.leaf import Spot, cut_short, texts_of
from onlinetrace.online.step import Step
from onlinetrace.sources.live.sampler import LastWords

_MOST_LISTED = 8
_LONGEST_HANDLER = 5e9  # ns from a fault to the end, if the application's handler brings that about unseen


class RankEnd(TypedDict):
    """The call is that of the thread that began the recording."""

    rank: int
    how: Literal["aborted", "died", "finalized"]
    time: int
    signal: str | None
    exit_status: int | None
    in_call: bool  # or else after it
    site: int
    spot: Spot
    texts: dict[int, str]
    lacked: Literal["stack", "addresses", "memory"] | None
    collectives: list[tuple[int, int]]  # communicators, with the ordinal of the last that it entered


def earliest(lists: list[list[RankEnd]]) -> list[RankEnd]:
    return sorted(chain(*lists), key=lambda end: end["time"])[:_MOST_LISTED]


class Ends(TypedDict):
    ranks: Annotated[list[RankEnd], earliest]  # of those that aborted or died
    finalized: Annotated[list[RankEnd], earliest]
    exited: Annotated[int, sum]  # how many have an exit status
    status: Annotated[int, max]


def look(host: Host, is_in_trouble: bool) -> Ends:
    host.now()

    def first(*states: str) -> list[RankEnd]:
        ended = [number for number, rank in host.ranks.items() if rank.state in states]
        ended.sort(key=lambda number: host.ranks[number].ended_at or 0)
        return earliest([[_end_of(host, number) for number in ended[:_MOST_LISTED]]])

    statuses = [status for memory in host.memories.values() if (status := memory.exit_status) is not None]
    return Ends(
        ranks=first("died", "aborted"),
        finalized=first("finalized") if is_in_trouble else [],
        exited=len(statuses),
        status=max(statuses, default=0),
    )


def _end_of(host: Host, number: int) -> RankEnd:
    rank, memory = host.ranks[number], host.memories[number]
    call, words = memory.call_of(0), _last_words(host, rank)
    end = RankEnd(
        rank=number,
        how="aborted" if rank.state == "aborted" else "died" if rank.state == "died" else "finalized",
        time=int(host.to_job(words.time if words else rank.ended_at or host.ticks)),
        signal=(words and words.signal) or rank.signal,
        exit_status=memory.exit_status,
        in_call=call is not None or rank.state == "aborted",
        site=rank.site_id(call.site if call else memory.last_site()),
        spot=Spot(rank.state, "main"),
        texts={},
        lacked=None,
        collectives=[(comm, last[0]) for comm, last in memory.last_collectives().items()],
    )
    if words and rank.sampler:
        flags = words.flags & (Taken.WHOLE | Taken.IN_MPI)
        end["spot"] = cut_short(Spot(rank.state, "main", None, words.frames, int(flags)))
        end["texts"] = texts_of(words.frames, rank.sampler.texts)
        end["lacked"] = (
            "stack"
            if Ended.BY_OVERFLOW in words.how
            else "addresses"
            if Ended.REFUSED_MEMORY in words.how
            else None
        )
    elif rank.state == "died" and rank.signal in ("SIGKILL", None) and memory.exit_status is None:
        end["lacked"] = "memory" if host.part(MemoryLeaf).kills.were_recent() else None
    return end


def _last_words(host: Host, rank: Rank) -> LastWords | None:
    """Not those of a fault that the application got over."""
    if not (rank.sampler and (words := rank.sampler.last_words())):
        return None
    later = ((rank.ended_at or host.ticks) - words.time) * host.tick_length
    has_led_to_end = rank.signal == words.signal or (not rank.signal and later < _LONGEST_HANDLER)
    return words if Ended.FOR_CERTAIN in words.how or (rank.state == "died" and has_led_to_end) else None


LOOK: Step[bool, Ends] = Step("ending.look", look, merging.of(Ends))
