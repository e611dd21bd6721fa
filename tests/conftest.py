"""Which tests may run side by side.

`make test` has two passes. In the first, two workers take whole files, so a file's fixtures are made once. The second
runs the tests marked `alone`, one at a time. A test that starts no real job needs no entry here.
"""

from pathlib import Path

import pytest

# These get the mark `alone`, which a test may also set itself. They look at a real job's times, give it a deadline
# of seconds, keep both cores busy for long, or use what the whole machine shares, such as Slurm's control groups.
ALONE = (
    "code/test_sample_weights.py",
    "compatibility/test_fields.py",
    "endings",
    "imports/test_round_trips.py",
    "jobs/test_site_recipe.py",
    "launch/test_any_program.py",
    "launch/test_frontend_elsewhere.py",
    "launch/test_slurm.py",
    "launch/test_succession.py",
    "online/test_custom.py",
    "online/test_fed_back.py",
    "recorder/test_finalize.py",
    "recorder/test_traps.py",
    "report/test_real_run.py",
    "report/test_views.py",
    "sharing/test_lammps.py",
    "symbols/test_changing_files.py",
    "tree/test_failures.py",
    "tree/test_hang_jobs.py",
    "tree/test_hosts.py",
    "tree/test_paused_agents.py",
    "tree/test_tree.py",
)
# The other real jobs do not mind a busy core, but one worker runs them all. Ranks spin as they wait, so two jobs
# on the same cores would take a scheduler's time slice for each message.
ONE_JOB_AT_A_TIME = (
    "code/test_descriptors.py",
    "code/test_overlapping_marks.py",
    "code/test_tools.py",
    "code/test_undisturbed.py",
    "devices/test_cuda.py",
    "devices/test_opencl.py",
    "launch",
    "recorder",
    "store/test_claim.py",
    "symbols/test_names.py",
)
TESTS = Path(__file__).parent


def pytest_configure():
    if gone := [name for name in (*ALONE, *ONE_JOB_AT_A_TIME) if not (TESTS / name).exists()]:
        raise pytest.UsageError(f"tests/conftest.py lists what is not there: {', '.join(gone)}")


@pytest.hookimpl(tryfirst=True)  # before the marks are read
def pytest_collection_modifyitems(items):
    for test in items:
        if _is_among(test, ALONE):
            test.add_marker(pytest.mark.alone)
        group = "jobs" if _is_among(test, ONE_JOB_AT_A_TIME) else f"{test.path.parent.name}.{test.path.stem}"
        test.add_marker(pytest.mark.xdist_group(group))


def _is_among(test, names):
    return any(test.path.is_relative_to(TESTS / name) for name in names)
