"""A sample is taken in a signal's handler. No program may be able to tell, by whichever timer it comes."""

import pytest

import onlinetrace
from tests.code.sources import PROGRAMS
from tests.support import jobs
from tests.support.running import trace

# What each habit prints untraced, and the stack that must have been sampled all the same.
HABITS = {
    "sleeps": ("0 calls were cut short", "main;sleeps;sleeps_briefly"),
    "catches_all": ("0 signals came", "main;catches_all"),
    "blocks_all": ("signal -1 is pending", "main;blocks_all"),
    "profiles_itself": ("its own timer works", "main;profiles_itself"),
    "sets_its_user": ("0 failures, joined 0", "until_cancelled"),
    "has_a_tiny_stack": ("returned 0", "on_a_tiny_stack"),
    "has_a_tiny_signal_stack": ("set 0", "main;has_a_tiny_signal_stack"),
    "works_in_a_handler": ("caught 1", "main;works_in_a_handler;raise"),
    "closes_descriptors": ("closed", "main;closes_descriptors"),
    "makes_threads": ("14000; 0 things were left behind", "briefly"),
    "becomes_another": ("ran again", "main;becomes_another"),
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    flags = "-pthread", "-fno-optimize-sibling-calls"
    return [jobs.build(PROGRAMS / source, folder, *flags) for source in ("undisturbed.c", "no_perf.c")]


@pytest.mark.parametrize("is_refused", [False, True], ids=["perf events", "ticks"])
@pytest.mark.parametrize("habit", HABITS)
def test_a_habit(programs, tmp_path, habit, is_refused):
    (program, no_perf), (printed, stack) = programs, HABITS[habit]
    traced = trace(tmp_path, "--sampling", "2000", *[no_perf] * is_refused, program, habit, ranks=1)
    assert traced.printed.strip() == printed
    rows = onlinetrace.open(traced.folder).stacks().to_pylist()
    assert sum(row["samples"] for row in rows if stack in ";".join(row["stack"])) >= 5


@pytest.mark.parametrize("limit", [0, 1, 8])
def test_a_user_who_may_have_few_signals_pending(programs, tmp_path, limit):
    words = jobs.need("prlimit"), f"--sigpending={limit}", programs[0], "catches_all"
    assert trace(tmp_path, *words, ranks=1).printed.strip() == HABITS["catches_all"][0]


def test_a_build_with_threadsanitizer_is_not_sampled_and_is_told_so(tmp_path):
    program = jobs.build(PROGRAMS / "vectors.c", tmp_path, "-O2", "-fsanitize=thread")
    before = [
        jobs.need("setarch"),
        "--addr-no-randomize",
    ]  # GCC 12's runtime knows fewer layouts than Linux has
    report = trace(tmp_path, program, ranks=1, before=before, env={"TSAN_OPTIONS": "report_bugs=0"}).report
    (warning,) = (warning for warning in report["warnings"] if warning["code"] == "no_sampling")
    assert report["functions"] == [] and "ThreadSanitizer" in warning["message"]
