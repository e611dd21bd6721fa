"""For one rank: a thread computes in solve(), and calls MPI. The main thread only waits for it."""

import threading
import time

from mpi4py import MPI


def solve():
    while time.thread_time() < 1:
        sum(range(100_000))
        MPI.COMM_WORLD.Barrier()


MPI.COMM_WORLD.Barrier()
thread = threading.Thread(target=solve)
thread.start()
thread.join()
