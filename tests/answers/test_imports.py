"""What a job's front-end loads delays the job's end."""

import sys

from tests.support.jobs import ROOT, run

JOB = """
import pathlib, sys
import onlinetrace.agent.main
from tests.support.simulation import Simulation, ring_exchange, spmd

def body(rank, script):
    for _ in range(2000):
        ring_exchange(rank, 4, script, burst=1_000_000 * (1 + rank))

report = Simulation(pathlib.Path(sys.argv[1]), spmd(4, body), explains=True).run().report()
assert report["phases"] and report["critical_path"]
print(*sys.modules)
"""


def test_a_job_is_replayed_and_reported_without_scipy(tmp_path):
    loaded = run([sys.executable, "-c", JOB, tmp_path], cwd=ROOT).stdout.split()
    assert "onlinetrace.replay.lanes" in loaded and "scipy" not in loaded
