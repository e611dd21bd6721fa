"""Python and NumPy in functions of several kinds: methods, a comprehension, recursion and a shared callee.

    particles.py SECONDS

It writes its process id to the file `pid`, for a profiler to attach while MPI starts.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np


class Particles:
    def __init__(self, count):
        self.positions = np.random.default_rng(0).random((count, 3))

    def forces(self):
        apart = self.positions[:, None] - self.positions
        return np.einsum("ijk,ij->ik", apart, smooth(np.einsum("ijk,ijk->ij", apart, apart)))

    def move(self):
        self.positions = (self.positions + 1e-4 * self.forces()) % 1


def smooth(values):
    return np.exp(-values) * np.cos(values)


def spectrum(field):
    return np.abs(np.fft.fft2(smooth(field))).max()


def cells(positions):
    return len([int(10 * x) + 10 * int(10 * y) for x, y, _ in positions.tolist() * 40])


def branches(depth):
    return 1 if depth < 2 else branches(depth - 1) + branches(depth - 2)


def analyse(particles, field):
    return spectrum(field) + cells(particles.positions) + branches(21)


def exchange(world, values):
    world.Bcast(values)


def main(world, seconds):
    particles, field = Particles(300), np.random.default_rng(1).random((256, 256))
    end, values = time.monotonic() + seconds, np.ones(2)
    while values[0]:
        particles.move()
        values[:] = time.monotonic() < end, analyse(particles, field)
        exchange(world, values)


if __name__ == "__main__":
    Path("pid.new").write_text(str(os.getpid()))
    os.replace("pid.new", "pid")
    from mpi4py import MPI

    main(MPI.COMM_WORLD, float(sys.argv[1]))
    MPI.Finalize()
