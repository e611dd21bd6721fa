"""The burst and the call that a thread is still in, which its totals lack until the call ends."""

from typing import NamedTuple

from onlinetrace.online.host import Host
from onlinetrace.online.stream_reader import StreamReader


class OpenCall(NamedTuple):
    """Sites are the rank's own numbers, and times are ticks. `site` is None while the burst goes on."""

    previous: int
    site: int | None
    burst: int
    call: int


def open_call(host: Host, reader: StreamReader) -> OpenCall | None:
    """Take the thread's totals first: a call that ends in between is then in neither, and never in both."""
    rank, memory = host.ranks[reader.rank], host.memories.get(reader.rank)
    if not memory or rank.state == "finalized" or "paused" in memory.notes():
        return None
    now, last = rank.ended_at or host.ticks, reader.events.last()[1]
    previous, since = last[["site", "end"]][0].item() if len(last) else (0, rank.source.init_ticks)
    call = memory.call_of(reader.thread)
    rank.learn_sites()
    if call is None:
        return OpenCall(previous, None, max(now - since, 0), 0)
    if rank.polls[call.site] or call.since < since:  # failed polls are counted as they fail
        return None
    return OpenCall(previous, call.site, call.since - since, max(now - call.since, 0))
