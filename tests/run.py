"""Runs pytest. If only tests marked `by_the_clock` fail, they get further tries, with the same tolerances.

Whatever else uses the cores spoils a real job's timings, often for a minute at a time. So each further try waits for
the machine to be quiet, and is a new process, in which the fixtures run their jobs anew. This file is also its plugin.
"""

import os
import subprocess
import sys
import time
from multiprocessing import Pool

import pytest

FURTHER_TRIES = 3
QUIET, LONGEST_WAIT = 0.97, 60  # the share of a core that a busy process gets; seconds
_failed = []


def pytest_runtest_logreport(report):
    if report.failed:
        _failed.append("by_the_clock" in report.keywords)


def pytest_sessionfinish(session, exitstatus):
    if exitstatus == pytest.ExitCode.TESTS_FAILED and not session.shouldfail and _failed and all(_failed):
        session.exitstatus = os.EX_TEMPFAIL


def _share_of_a_core(_):
    """What a busy process gets, for two seconds."""
    end, before = time.monotonic() + 2, time.thread_time()
    while time.monotonic() < end:
        pass
    return (time.thread_time() - before) / 2


def _wait_until_quiet():
    deadline = time.monotonic() + LONGEST_WAIT
    with Pool(2) as pool:
        while (share := min(pool.map(_share_of_a_core, range(2)))) < QUIET and time.monotonic() < deadline:
            pass
    print(
        f"Only timings failed. Trying them again, now that a process gets {share:.0%} of a core.", flush=True
    )


def main(words):
    command = [sys.executable, "-m", "pytest", "-p", "tests.run", *words]
    status = subprocess.call([*command, "--cache-clear"])
    for _ in range(FURTHER_TRIES):
        if status != os.EX_TEMPFAIL:
            break
        _wait_until_quiet()
        status = subprocess.call([*command, "--last-failed"])
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
