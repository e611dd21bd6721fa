"""K-means clustering of points that are divided between two ranks."""

import argparse
from pathlib import Path

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
POINTS, DIMENSIONS, CLUSTERS = 40_000, 8, 32
BLOCK = 250  # points, so few that malloc keeps the temporary arrays' pages


def assign_points(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    labels = np.empty(len(points), dtype=np.int64)
    lengths = (centres**2).sum(axis=1)
    for start in range(0, len(points), BLOCK):
        distances = lengths - 2 * np.einsum("pd,cd->pc", points[start : start + BLOCK], centres)
        labels[start : start + BLOCK] = distances.argmin(axis=1)
    return labels


def update_centres(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    sums = np.array([np.bincount(labels, weights, CLUSTERS) for weights in (None, *points.T)])
    WORLD.Allreduce(MPI.IN_PLACE, sums)
    return (sums[1:] / np.maximum(sums[0], 1)).T.copy()


def trade_samples(samples: np.ndarray, singly: bool) -> np.ndarray:
    received, other = np.empty_like(samples), 1 - WORLD.rank
    for outgoing, incoming in zip(samples, received, strict=True) if singly else [(samples, received)]:
        WORLD.Sendrecv(outgoing, other, recvbuf=incoming, source=other)
    return received


def score_spread(samples: np.ndarray, alone: bool) -> float:
    """The sum of the distances between the samples, which both ranks have."""
    mine = (samples if WORLD.rank == 0 else samples[:0]) if alone else samples[WORLD.rank :: WORLD.size]
    total = 0.0
    for sample in mine:
        total += np.sqrt(((samples - sample) ** 2).sum(axis=1)).sum()
    return WORLD.allreduce(total)


def save_points(points: np.ndarray, text: bool) -> None:
    with Path(f"points{WORLD.rank}.out").open("ab") as file:
        (np.savetxt if text else np.save)(file, points)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int)
    parser.add_argument("--first", type=int, default=50, help="rank 0's percentage of the points")
    parser.add_argument("--save", type=int, help="write the points every so many steps")
    parser.add_argument("--text", action="store_true", help="write them as text")
    parser.add_argument("--trade", type=int, help="exchange so many points in every step")
    parser.add_argument("--singly", action="store_true", help="send each in a message of its own")
    parser.add_argument("--score", type=int, help="score the spread every so many steps")
    parser.add_argument("--alone", action="store_true", help="leave the score to rank 0")
    options = parser.parse_args()
    everything = np.random.default_rng(1).random((POINTS, DIMENSIONS))
    points = np.split(everything, [POINTS * options.first // 100])[WORLD.rank]
    centres = everything[:CLUSTERS]
    for step in range(1, options.steps + 1):
        centres = update_centres(points, assign_points(points, centres))
        if options.trade:
            points[: options.trade] = trade_samples(points[: options.trade], options.singly)
        if options.score and step % options.score == 0:
            score_spread(everything[:1500], options.alone)
        if options.save and step % options.save == 0:
            save_points(points, options.text)


if __name__ == "__main__":
    main()
