"""A toy kind of event, which the product knows nothing of."""

import numpy as np

from onlinetrace.online.step import Step

MARK = np.dtype([("start", "i8"), ("end", "i8"), ("colour", "i4")])


class ColoursLeaf:
    def __init__(self, host):
        self._host, self._read = host, {}

    def time(self):
        total = 0
        for number, rank in self._host.ranks.items():
            (stream,) = (stream for stream in rank.other_streams if stream.kind == "colours")
            first, marks = stream.read(self._read.get(number, 0))
            self._read[number] = first + len(marks)
            total += int((marks["end"] - marks["start"]).sum())
        return total


TIME = Step("colours.time", lambda host, _: host.part(ColoursLeaf).time(), sum, delta=lambda time: time)
