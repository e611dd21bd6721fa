"""Waits that no barrier ends, as the recorder counts them, against the program's own timers."""

import pytest

from tests.support.mock_agent import record

pytestmark = pytest.mark.alone


@pytest.mark.parametrize("build", ["gcc", "clang", "gcc-on-llvm"])
@pytest.mark.parametrize("form", ["doacross", "locked", "locked_twice", "tested", "teams"])
def test_only_work_is_useful(hybrid, build, form):
    """A wait that counted as work would add a half, and a thread that was missed would take as much."""
    agent = record(
        [], hybrid(build, alone=True), 10, 0, 20, 20, form, size=1, env={"OMP_WAIT_POLICY": "passive"}
    )
    memory = agent.ranks[0].memory
    teams = memory.parallel_regions()
    assert (teams.size, teams.regions["count"].sum()) == (2, 10)
    useful = teams.regions["useful"].sum() / teams.regions["time"].sum()
    all_work, _, _, elapsed = map(float, agent.result.stdout.split())
    assert useful == pytest.approx(all_work / elapsed, rel=0.25)
