"""K-Means with 24 centres in 16 dimensions. The data set decides how many iterations it takes.

mpirun -n 2 onlinetrace-run python kmeans.py [--seed 1] [--points 200000] [--spread 2]
"""

import argparse
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the ranks already use the cores

import numpy as np
from mpi4py import MPI

CENTRES, DIMENSIONS = 24, 16

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--seed", type=int, default=1, help="picks the data set")
parser.add_argument("--points", type=int, default=200_000, help="on all ranks together")
parser.add_argument("--spread", type=float, default=2.0, help="of each blob; more overlap converges later")
parser.add_argument("--most-iterations", type=int, default=1000)
options = parser.parse_args()

world = MPI.COMM_WORLD
blobs = np.random.default_rng(options.seed).normal(size=(CENTRES, DIMENSIONS))
random = np.random.default_rng([options.seed, world.rank])
own = options.points // world.size
points = blobs[random.integers(CENTRES, size=own)] + random.normal(0, options.spread, (own, DIMENSIONS))

centres = points[:CENTRES].copy()
world.Bcast(centres)
nearest = np.full(own, -1)
iterations, moved = 0, 1
while moved and iterations < options.most_iterations:
    before, nearest = nearest, np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)
    counts = np.bincount(nearest, minlength=CENTRES)
    world.Allreduce(MPI.IN_PLACE, counts)

    sums = np.column_stack([np.bincount(nearest, column, CENTRES) for column in points.T])
    world.Allreduce(MPI.IN_PLACE, sums)

    centres = np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], centres)
    changes = np.array([np.count_nonzero(nearest != before)])
    world.Allreduce(MPI.IN_PLACE, changes)
    iterations, moved = iterations + 1, changes[0]

if world.rank == 0:
    print(f"{iterations} iterations")
