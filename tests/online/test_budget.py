"""No budget, rank count or event rate makes trace/ pass the budget, at any moment."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from onlinetrace.model.records import Op
from tests.support.jobs import bytes_under
from tests.support.simulation import MS, SECOND, Script, Simulation, UnreliableTree


def eventful(rank, size, burst, seed):
    """Three behaviours and some slow iterations, with sizes that do not compress."""
    script, random = Script(seed + rank, jitter=0.05), np.random.default_rng(seed + rank)
    steps = min(SECOND // burst, 6000 // size)
    for line in (10, 20, 30):
        for step in range(steps):
            length = burst + 300 * MS * (step == steps * 3 // 4)
            script.call(
                "MPI_Send", line, length, 1000, Op.SEND, (rank + 1) % size, int(random.integers(1 << 30))
            )
    return script


@settings(
    max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    budget=st.one_of(st.integers(20_000, 120_000), st.integers(20_000, 600_000)),
    size=st.integers(1, 24),
    ranks_per_host=st.sampled_from([2, 5, 24]),
    burst=st.sampled_from([2_000, 50_000, MS, 20 * MS]),
    full=st.sampled_from([False, False, True]),
    unreliable=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_budget_holds_after_every_step(
    tmp_path_factory, budget, size, ranks_per_host, burst, full, unreliable, seed
):
    random = np.random.default_rng(seed)

    def check(job):
        assert bytes_under(job.path / "trace") <= budget

    def fate(host, step):
        return random.choice(UnreliableTree.FATES) if unreliable and random.random() < 0.02 else None

    scripts = [eventful(rank, size, burst, seed) for rank in range(size)]
    options = {"budget": budget, "full": full, "stability": {"in_a_row": 1}}
    job = Simulation(tmp_path_factory.mktemp("job"), scripts, ranks_per_host, 1 << 13, check, fate, **options)
    job.controller.turn()
    (job.path / "capture-request").touch()
    job.controller.turn()
    job.tree.hosts[0].terminating = True
    report = job.run().report()
    assert report["regions"] or unreliable or full
    for region in report["regions"]:
        assert unreliable or len(job.rows(region)["rank"]) == region["events"]
    if not report["warnings"].keys() & {"missing_ranks", "incomplete_totals"}:
        assert report["calls"]["MPI_Send"]["count"] == sum(len(script.events()) for script in scripts)
