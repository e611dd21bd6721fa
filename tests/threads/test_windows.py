"""One-sided synchronisation in the replay, against the programs' own timers."""

import numpy as np
import pytest

import onlinetrace
from tests.support import jobs
from tests.support.mpis import MPIS

pytestmark = pytest.mark.alone

CASES = [("debian-openmpi", form) for form in ("epochs", "fences", "locks")]
CASES += [("debian-mpich", form) for form in ("epochs", "locks", "flushes")]


@pytest.mark.parametrize(("name", "form"), CASES)
def test_waiting_for_the_other_rank_is_not_taken_for_transfer(programs, name, form, tmp_path):
    program = MPIS[name].build(programs / "window.c", tmp_path)
    jobs.run(
        [*MPIS[name].launcher(2), jobs.RUN, "--full", "--output", "run", program, 30, form], cwd=tmp_path
    )
    report = onlinetrace.open(tmp_path / "run").report
    began, ended = np.array([np.loadtxt(tmp_path / f"times-{rank}") for rank in range(2)]).transpose(2, 0, 1)
    head_start, ideal = np.ptp(began[:, 0]), (ended - began).max(axis=0).sum()
    # If no call depended on the other rank, this would be one rank's work, which is 40% less.
    (path,) = report["critical_path"]
    between_calls = report["compute_time"] - (ended - began).sum()
    assert between_calls < 0.25 * ideal, "that is next to nothing, unless a rank loses its core there"
    assert 0.99 * ideal < path["span"] < 1.01 * ideal + head_start + between_calls

    waited, shares = (ended.max(axis=0) - ended).sum(), report["breakdown"]
    in_calls = sum(call["time"] for call in report["calls"].values())
    not_waiting = 2 * report["load"]["elapsed"] * (shares["transfer"] + shares["unexplained"])
    assert not_waiting < in_calls - 0.9 * waited
    assert shares["imbalance"] > shares["serialisation"]
