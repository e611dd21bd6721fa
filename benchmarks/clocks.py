"""How well hosts' clocks are matched, before anything is clamped. Needs root, for the test hosts.

First a bare tree whose clocks have a known offset and drift, so that the true error can be told.
Then LAMMPS on the same number of hosts, for the messages that seem to arrive before they leave.

    python benchmarks/clocks.py
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import onlinetrace
from tests.support.hosts import Hosts
from tests.support.jobs import WORKLOADS, need
from tests.tree.peers import Tree, make_job
from tests.tree.running import Running, flights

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
            stated.append(tree.root.stats()["clock_error"] * 1e6)
    finally:
        tree.close()
    print(f"true error: median {np.median(errors):.0f} us, worst {np.max(errors):.0f} us")
    within = np.sum(np.max(errors, axis=1) <= stated)
    print(f"stated error: median {np.median(stated):.0f} us, which held in {within} of {SECONDS} readings")


def reversed_messages(folder):
    lammps = [need("lmp"), "-in", WORKLOADS / "lammps-steady.in", "-log", "none", "-screen", "none"]
    lammps += ["-var", "steps", 2000, "-var", "cells", 10]
    config = "{interval: 1s, network: {fan_out: 2}}"
    with Hosts(HOSTS, folder) as hosts, Running(hosts.mpirun(), folder / "job", config, *lammps) as job:
        job.process.wait()
    raw, stated = flights(job.output), onlinetrace.open(job.output).report["tree"]["clock_error"]
    print(
        f"LAMMPS: {np.sum(raw < 0)} of {len(raw)} messages reversed; "
        f"shortest flight {raw.min() / 1e3:.0f} us, "
        f"median {np.median(raw) / 1e3:.0f} us; stated error {stated * 1e6:.0f} us"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        true_error(Path(scratch))
        reversed_messages(Path(scratch))
