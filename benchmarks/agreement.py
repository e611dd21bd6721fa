"""How well clustering a sample and classifying the rest agrees with clustering every burst.

    python -m benchmarks.agreement DIR

DIR is a run made with --full. It is cut into 3 s windows, and each algorithm is tried on each.
"""

import argparse
import time
from unittest import mock

import numpy as np
from scipy.optimize import linear_sum_assignment

from onlinetrace.arrays import mix
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.trace import read_region
from onlinetrace.structure import sampling
from onlinetrace.structure.classify import REACH, Catalogue, classify
from onlinetrace.structure.clustering import find_clusters
from onlinetrace.structure.density import ALGORITHMS

WINDOW = 3e9


def windows(path):
    folder = RunFolder(path)
    rows = read_region(folder, folder.report.regions[0].id).rows
    wall = rows["start"] - rows["burst_start"]
    bursts = {
        "edge": mix(rows["previous_site"], rows["site"]),
        "wall": wall.astype(float),
        "cpu": wall - np.maximum(rows["off_cpu"], 0),
        "weight": np.ones(len(wall)),
        "age": rows["start"].max() - rows["start"],
        "rank": rows["rank"],
        "slept": rows["slept"],
    }
    bursts["values"] = sampling.metric_values(bursts, ["duration"], [])
    number = np.where(wall >= 20_000, rows["start"] // WINDOW, -1)
    for window in np.unique(number[number >= 0]):
        yield {name: column[number == window] for name, column in bursts.items()}


def labels(bursts, algorithm, reach):
    sample = sampling.draw(bursts, [0, 1], np.random.default_rng(0))
    began = time.process_time()
    boxes = Catalogue(2).update(find_clusters(sample, WINDOW, algorithm, timed=True))
    seconds = time.process_time() - began
    return classify(boxes, bursts["edge"], bursts["values"], reach), seconds


def agreeing_time(wall, one, other):
    """Noise agrees only with noise, and each cluster with at most one of the other side's."""
    shared = np.zeros((one.max() + 1, other.max() + 1))
    np.add.at(shared, (one, other), wall)
    return shared[0, 0] + shared[1:, 1:][linear_sum_assignment(shared[1:, 1:], maximize=True)].sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parts = list(windows(parser.parse_args().run))
    total = sum(bursts["wall"].sum() for bursts in parts)
    for algorithm in ALGORITHMS:
        agreed, strictly, costs = 0, 0, []
        for bursts in parts:
            sampled, seconds = labels(bursts, algorithm, REACH)
            with mock.patch.multiple(sampling, PER_STRATUM=10**9, MOST_STRATA=10**9):
                everything, members = (labels(bursts, algorithm, reach)[0] for reach in (REACH, 0.011))
            agreed += agreeing_time(bursts["wall"], sampled, everything)
            strictly += agreeing_time(bursts["wall"], sampled, members)
            costs.append(seconds)
        print(
            f"{algorithm}: agrees on {agreed / total:.2%} of the bursts' time, or {strictly / total:.2%} if "
            f"stragglers outside the dense part count as noise; {1000 * np.median(costs):.1f} ms a window"
        )


if __name__ == "__main__":
    main()
