"""The same as deep.c. `force` computes in Python, and `move` in a native function."""

import array
import sys
import time
import zlib

from mpi4py import MPI

BLOCK = bytes(range(256)) * 256


def backend(x):
    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, x)


def dispatch(x):
    backend(x)


def checked(x):
    if len(x) != 1:
        raise ValueError(x)
    dispatch(x)


def reduce(x):
    return checked(x)


def force(rank):  # FORCE
    end, total = time.thread_time() + (16.5e-3 if rank else 3.3e-3), 0
    while time.thread_time() < end:
        for k in range(500):
            total += k


def move():
    end = time.thread_time() + 3.3e-3
    while time.thread_time() < end:
        zlib.adler32(BLOCK)


def step(rank):
    x = array.array("d", [0])
    force(rank)
    reduce(x)  # WAIT
    move()
    reduce(x)


for _ in range(int(sys.argv[1])):
    step(MPI.COMM_WORLD.rank)
