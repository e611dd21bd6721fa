"""The dependencies that point-to-point messages make."""

from collections.abc import Sequence

import numpy as np

from onlinetrace.arrays import Array, Columns
from onlinetrace.model.calls import CallInfo
from onlinetrace.model.records import Op
from onlinetrace.replay.calls import Calls, calls_that
from onlinetrace.replay.dependencies import EVIDENCE, Dependencies, WaitKind, depend

# Bytes. MPIs send a message up to the first size without waiting for its receiver, and few do beyond the second.
_ALWAYS_EAGER = 128
_RARELY_EAGER = 65_536


def _completes_its_send(call: CallInfo) -> bool:
    return call.role in ("send", "exchange") and call.blocking and not call.buffered


class Messages:
    """For each message with both ends in the region, the calls that send, post, receive and complete it."""

    def __init__(self, rows: Columns, names: Sequence[str], calls: Calls) -> None:
        op, request, of_row = rows["op"], rows["request"], calls.of_row
        receiving = np.flatnonzero((op == Op.RECV) & (rows["partner"] >= 0))
        sending = rows["partner"][receiving]
        self.calls = calls
        self.bytes = rows["bytes"][sending]
        self.send, self.receive = of_row[sending], of_row[receiving]
        self.post = of_row[np.where(request[receiving] >= 0, request[receiving], receiving)]
        self.synchronous = calls_that(rows, names, lambda call: call.synchronous)[sending]

        completion = np.where(calls_that(rows, names, _completes_its_send), of_row, -1)
        done = np.flatnonzero((op == Op.SEND_DONE) & (request >= 0))
        completion[request[done]] = of_row[done]
        self.sent = completion[sending]  # -1 where the send is not completed in the region

        is_probe = np.zeros(len(calls), bool)
        probes = calls_that(rows, names, lambda call: call.role == "probe")
        is_probe[of_row[probes & (op != Op.POLL)]] = True
        self.probed = is_probe[self.post - 1] & (calls.lane[self.post - 1] == calls.lane[self.post])
        ends = (op == Op.SEND) | (op == Op.RECV)
        self.unpaired = of_row[ends & (rows["partner"] < 0) & (rows["peer"] >= 0)]

    def dependencies(self) -> list[Dependencies]:
        calls, size = self.calls, self.bytes
        probed = self.probed & (calls.entry[self.send] < calls.exit[self.post - 1])
        held, ready = self._held_back()
        return [
            depend(self.send, self.receive, WaitKind.LATE_SENDER, size),
            depend(self.send[probed], self.post[probed] - 1, WaitKind.LATE_SENDER, 0 * size[probed]),
            depend(ready[held], self.sent[held], WaitKind.LATE_RECEIVER, size[held]),
            # Data that is held back moves only once both ends are ready, whichever comes last.
            depend(self.send[held], self.sent[held], WaitKind.LATE_RECEIVER, size[held]),
            depend(ready[held], self.receive[held], WaitKind.LATE_SENDER, size[held]),
        ]

    def _held_back(self) -> tuple[Array, Array]:
        """Which sends need their receiver, and the receiver's call that lets each go.

        The size up to which MPI sends eagerly is read off the trace: such sends can end before their receive.
        """
        entry, size = self.calls.entry, self.bytes
        began, ended = entry[self.sent], self.calls.exit[self.sent]
        completed = self.sent >= 0
        # Without a progress thread, a posted receive moves only when its rank is inside MPI again.
        ready = np.where(entry[self.receive] < ended, self.receive, self.post)
        in_time = completed & (entry[ready] < ended)
        waited = in_time & (entry[ready] - began > EVIDENCE) & (size > _ALWAYS_EAGER)
        eager = size[completed & ~in_time].max(initial=0)
        least = size[waited & (size > eager)].min(initial=max(eager, _RARELY_EAGER) + 1)
        return in_time & (waited | self.synchronous | (size >= least)), ready
