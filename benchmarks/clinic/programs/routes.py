"""Shortest routes between random towns, in plain Python on one core."""

import argparse
import heapq
import math
import pickle
import random
import time
from pathlib import Path
from typing import BinaryIO

Roads = list[list[tuple[float, int]]]
NEIGHBOURS = 6
CACHE = Path("roads.cache")


def build_roads(count: int) -> Roads:
    """Joins each town to its nearest."""
    generator = random.Random(1)
    towns = [(generator.random(), generator.random()) for _ in range(count)]
    roads = []
    for town in towns:
        lengths = [(math.dist(town, other), number) for number, other in enumerate(towns)]
        roads.append(heapq.nsmallest(NEIGHBOURS + 1, lengths)[1:])
    return roads


def cached_roads(count: int) -> Roads:
    if not CACHE.exists():
        CACHE.write_bytes(pickle.dumps(build_roads(count)))
    return pickle.loads(CACHE.read_bytes())


def search(roads: Roads, start: int) -> dict[int, float]:
    distances: dict[int, float] = {}
    queue = [(0.0, start)]
    while queue:
        distance, town = heapq.heappop(queue)
        if town not in distances:
            distances[town] = distance
            for length, neighbour in roads[town]:
                if neighbour not in distances:
                    heapq.heappush(queue, (distance + length, neighbour))
    return distances


def next_request(step: int, towns: int, pause: float) -> int:
    if pause:
        time.sleep(pause)
    return step % towns


def log_visits(log: BinaryIO, distances: dict[int, float]) -> None:
    for town in distances:
        log.write(town.to_bytes(4, "little"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int)
    parser.add_argument("--towns", type=int, default=500)
    parser.add_argument("--cache", action="store_true", help="keep the roads in a file for the next run")
    parser.add_argument("--pause", type=float, default=0, help="seconds to sleep before each request")
    parser.add_argument(
        "--log", type=int, metavar="BUFFER", help="log the visits, with a buffer of this size"
    )
    options = parser.parse_args()
    roads = (cached_roads if options.cache else build_roads)(options.towns)
    with Path("visits.log").open("wb", buffering=options.log or 0) as log:
        for step in range(options.steps):
            distances = search(roads, next_request(step, options.towns, options.pause))
            if options.log is not None:
                log_visits(log, distances)


if __name__ == "__main__":
    main()
