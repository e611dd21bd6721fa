"""Marks that overlap without nesting. It prints, by name, each mark's time as seen from inside and from outside."""

import asyncio
import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from mpi4py import MPI

from onlinetrace import mark

inside, outside = defaultdict(list), defaultdict(list)


@contextmanager
def timed(times):
    began = time.perf_counter()
    yield
    times.append(time.perf_counter() - began)


async def wait(name, seconds, shared=None):
    with timed(outside[name]), shared or mark(name), timed(inside[name]):
        await asyncio.sleep(seconds)


@mark("coroutine")
async def coroutine():
    with timed(inside["coroutine"]):
        await asyncio.sleep(0.02)


@mark("async generator")
async def async_generator():
    with timed(inside["async generator"]):
        yield
        await asyncio.sleep(0.02)


@mark("generator")
def generator():
    with timed(inside["generator"]):
        yield
        time.sleep(0.02)


def suspended(name):
    with timed(outside[name]), mark(name), timed(inside[name]):
        yield


async def tasks():
    await asyncio.gather(wait("short", 0.01), wait("long", 0.1))
    shared = mark("shared")
    await asyncio.gather(
        wait("shared", 0.05, shared), wait("pause", 0.02), later(wait("shared", 0.1, shared))
    )
    await asyncio.gather(*(wait("many", 0.01) for _ in range(200)))
    with timed(outside["coroutine"]):
        await coroutine()
    with timed(outside["async generator"]):
        [_ async for _ in async_generator()]


async def later(task):
    await asyncio.sleep(0.02)
    await task


MPI.COMM_WORLD.Barrier()
asyncio.run(tasks())
with timed(outside["generator"]):
    list(generator())
with timed(outside["stack"]), ExitStack() as stack:
    stack.enter_context(mark("stack"))
    stack.enter_context(timed(inside["stack"]))
    time.sleep(0.02)
with ThreadPoolExecutor(1) as thread:
    leaving, arriving = suspended("leaves the main thread"), suspended("comes to the main thread")
    next(leaving)
    time.sleep(0.02)
    thread.submit(next, arriving).result()
    thread.submit(list, leaving).result()
    time.sleep(0.04)
    list(arriving)
MPI.COMM_WORLD.Barrier()
print(json.dumps({"inside": inside, "outside": outside}))
