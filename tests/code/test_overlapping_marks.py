"""Marks that overlap without nesting keep their own times, and a decorator changes nothing that a function does."""

import asyncio
import inspect
import json
import sys
import types

import numpy as np
import pytest

import onlinetrace
from onlinetrace import mark
from onlinetrace.export.tracks import _levels
from tests.code.sources import PROGRAMS, nvtx_flag
from tests.support import jobs
from tests.support.running import trace

CLOCKS = 0.01  # by which the recorder's and the program's may differ


def test_python_tasks_generators_and_threads(tmp_path):
    traced = trace(tmp_path, "--full", sys.executable, PROGRAMS / "overlapping.py", ranks=1)
    inside, outside = json.loads(traced.printed).values()
    marks = {mark["name"]: mark for mark in traced.report["marks"]}
    assert {name: mark["count"] for name, mark in marks.items()} == {
        name: len(times) for name, times in inside.items()
    }
    for name, times in inside.items():
        assert (1 - CLOCKS) * sum(times) < marks[name]["time"] < (1 + CLOCKS) * sum(outside[name]), name
    rows = onlinetrace.open(traced.folder).marks().to_pandas().query("name == 'shared'").sort_values("end")
    for length, least, most in zip(
        rows.eval("end - start"), inside["shared"], outside["shared"], strict=True
    ):
        assert (1 - CLOCKS) * least < length / 1e9 < (1 + CLOCKS) * most


def test_nvtx_ranges_and_domains(tmp_path):
    program = jobs.build(PROGRAMS / "nvtx_ranges.c", tmp_path, nvtx_flag(), "-pthread")
    marks = trace(tmp_path, program, ranks=1).report["marks"]
    once = dict.fromkeys(["thread 20", "next 20", "domain 20", "default 0"], 1)
    assert {mark["name"]: mark["count"] for mark in marks} == once | {"many 20": 200}
    for each in marks:
        assert each["time"] / each["count"] >= (1 - CLOCKS) * int(each["name"].split()[1]) / 1e3


def test_a_decorated_generator_is_sent_thrown_into_and_returns():
    @mark("name")
    def echo():
        try:
            yield (yield "first")
        except KeyError:
            return "caught"

    running = echo()
    assert inspect.isgeneratorfunction(echo) and echo.__name__ == "echo"
    assert (next(running), running.send("sent")) == ("first", "sent")
    with pytest.raises(StopIteration, match="caught"):
        running.throw(KeyError())


def test_decorated_asynchronous_functions_stay_what_they_are(caplog):
    seen = []

    @mark("name")
    @types.coroutine
    def pause():
        yield

    @mark("name")
    async def echo():
        try:
            yield (yield "first")
        except KeyError:
            yield "caught"
        finally:
            await pause()
            seen.append("closed")

    left_open = echo()

    @mark("name")
    async def main():
        seen.extend(
            [await anext(left_open), await left_open.asend("sent"), await left_open.athrow(KeyError())]
        )
        return "result"

    assert inspect.isasyncgenfunction(echo) and inspect.iscoroutinefunction(main)
    assert asyncio.run(main()) == "result"
    assert seen == ["first", "sent", "caught", "closed"] and not caplog.records


@pytest.mark.parametrize("seed", range(20))
def test_an_export_puts_no_two_marks_that_overlap_on_one_level(seed):
    random = np.random.default_rng(seed)
    start, rank = random.integers(0, 100, 60), random.integers(0, 2, 60)
    end = start + random.integers(1, 20, 60)
    level = _levels({"rank": rank, "start": start, "end": end})
    for time in range(120):
        for own in rank == 0, rank == 1:
            levels = level[own & (start <= time) & (time < end)]
            assert len(set(levels)) == len(levels)
    assert level.max() < max(((start <= time) & (time < end)).sum() for time in range(120))


def test_the_level_of_marks_that_nest_is_their_depth():
    start, end, depth = np.array(
        [(0, 20, 0), (0, 5, 1), (2, 5, 2), (5, 9, 1), (5, 9, 2), (9, 20, 1), (12, 12, 2), (20, 30, 0)]
    ).T
    assert _levels({"rank": np.zeros_like(start), "start": start, "end": end}).tolist() == depth.tolist()
