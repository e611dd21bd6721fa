"""Moves ranks in time so that nothing ends before what it waited for began.

Hosts' clocks agree only to within their link's latency, which is all that separates a message's ends.
"""

import numpy as np

from onlinetrace.replay.calls import Calls
from onlinetrace.replay.collectives import Collectives
from onlinetrace.replay.messages import Messages

_LARGEST_SKEW = 5_000_000  # more than this is no clock's error, and is left for the replay to report
_ROUNDS = 12  # moving one rank can make another early


def align(calls: Calls, messages: Messages, collectives: Collectives) -> None:
    certain = collectives.certain & (collectives.leave >= 0)
    target = np.concatenate([messages.receive, collectives.leave[certain]])
    for _ in range(_ROUNDS):
        last = collectives.last_to_arrive(calls.entry)[collectives.hub[certain]]
        source = np.concatenate([messages.send, last])
        early = calls.entry[source] - calls.exit[target] + 1
        wrong = np.flatnonzero((early > 0) & (early < _LARGEST_SKEW))
        wrong = wrong[calls.rank[source[wrong]] != calls.rank[target[wrong]]]
        if not len(wrong):
            return
        shift = np.zeros(calls.rank.max() + 1, np.int64)
        np.maximum.at(shift, calls.rank[target[wrong]], early[wrong])
        calls.entry += shift[calls.rank]
        calls.exit += shift[calls.rank]
