"""The mix of calls in loops.c, through mpi4py. Prints the median block's nanoseconds per call."""

import sys
import time
from array import array
from statistics import median
from timeit import repeat

from mpi4py import MPI

BLOCKS, REPEATS = 101, 500
world, got, sent = MPI.COMM_WORLD, array("d", [0]), array("d", [0])


def calls():
    request = world.Irecv(got, 0, 1)
    world.Send(sent, 0, 1)
    request.Wait()
    world.Allreduce(sent, got)


time.sleep(int(sys.argv[1]))
print("ns call", median(repeat(calls, number=REPEATS, repeat=BLOCKS)) * 1e9 / REPEATS / 4)
