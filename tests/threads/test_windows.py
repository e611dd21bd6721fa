"""One-sided synchronisation in the replay, on programs with a known imbalance."""

import pytest
from pytest import approx

import onlinetrace
from tests.support import jobs
from tests.support.mpis import MPIS
from tests.support.running import ask

pytestmark = jobs.BY_THE_CLOCK

CASES = [("debian-openmpi", form) for form in ("epochs", "fences", "locks")]
CASES += [("debian-mpich", form) for form in ("epochs", "locks", "flushes")]


@pytest.mark.parametrize(("name", "form"), CASES)
def test_the_imbalance_is_found_and_balanced(programs, name, form, tmp_path):
    program, folder = MPIS[name].build(programs / "window.c", tmp_path), tmp_path / "run"
    job = jobs.run([*MPIS[name].launcher(2), jobs.RUN, "--output", folder, program, 700, form])
    assert onlinetrace.open(folder).report["verdict"]["losses"][0]["kind"] == "imbalance"
    result = ask("predict", folder, "--balanced")
    speedup, elapsed = map(float, job.stdout.split())
    slowed = min(elapsed / (700 * 0.008) - 1, jobs.MOST_ALLOWANCE)
    assert result["speedup"] == approx(speedup, rel=0.03 + slowed)
    main = max(result["regions"], key=lambda region: region["coverage"])
    assert main["replayed"] == approx(main["measured"], rel=0.01 + slowed)
