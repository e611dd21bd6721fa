"""No budget, rank count or event rate makes trace/ pass the budget, at any moment."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from onlinetrace.records import Op
from tests.support.jobs import bytes_under
from tests.support.simulation import MS, SECOND, Script, Simulation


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

    def deaf(host, step):
        return unreliable and step != "status" and random.random() < 0.02

    scripts = [eventful(rank, size, burst, seed) for rank in range(size)]
    options = {"budget": budget, "full": full, "stability": {"in_a_row": 1}}
    job = Simulation(tmp_path_factory.mktemp("job"), scripts, ranks_per_host, 1 << 13, check, deaf, **options)
    try:
        job.run(until=job.end // 2)
        job.observer.keep_moment("requested", job.now)
        job.run().observer.keep_moment("final", job.now)
        regions = job.report()["regions"]
        assert regions or unreliable or full
        for region in regions:
            assert unreliable or len(job.rows(region)["rank"]) == region["events"]
    finally:
        job.close()
