"""The true error of the hosts' clocks, in a bare tree whose offsets and drifts are known.

python -m benchmarks.clocks
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from tests.tree.peers import Tree, make_job

HOSTS, SECONDS = 8, 40


def true_error(folder):
    tree = Tree(make_job(folder, fan_out=2)).add(0)
    try:
        for number in range(1, HOSTS):
            tree.add(number, skew=3.0 * (number - 4.5), drift=15e-6 * (number - 4.5))
        tree.open().until_settled(children=3)
        errors, stated = [], []
        for _ in range(SECONDS):
            end = time.monotonic() + 1
            while (left := end - time.monotonic()) > 0:
                tree.root.wait(left)
            errors.append(
                [abs(error) / 1e3 for number, error in tree.root.ask("clock", None, 5).value if number]
            )
            stated.append(tree.root.stats().clock_error * 1e6)
    finally:
        tree.close()
    print(f"true error: median {np.median(errors):.0f} us, worst {np.max(errors):.0f} us")
    within = np.sum(np.max(errors, axis=1) <= stated)
    print(f"stated error: median {np.median(stated):.0f} us, which held in {within} of {SECONDS} readings")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        true_error(Path(scratch))
