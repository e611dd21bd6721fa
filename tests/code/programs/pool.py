"""Each rank waits for a pool's thread, which computes in integrate(). Rank 1 has twice the work.

It prints each rank's CPU seconds in that thread.
"""

import time
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI


def integrate(n):
    total = 0.0
    for i in range(n):
        total += i * 0.5
    return total


world = MPI.COMM_WORLD
with ThreadPoolExecutor(1) as pool:
    for _ in range(70):
        total = world.allreduce(pool.submit(integrate, 400_000 * (1 + world.rank)).result())
    times = world.gather(pool.submit(time.thread_time).result())
if times:
    print(*times)
