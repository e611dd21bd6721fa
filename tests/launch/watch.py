"""Finds the processes and files of one test's job."""

import contextlib
import json
import os
import time

import psutil


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def processes_in(folder):
    """The live processes that were started in a test's own folder, by role."""
    by_role = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cwd() == str(folder) and process.pid != os.getpid():
                words = " ".join([process.name(), *process.cmdline()])
                roles = {
                    "onlinetrace-kpr": "supervisor",
                    "onlinetrace-agent": "agent",
                    ".frontend": "front-end",
                }
                by_role[next((role for sign, role in roles.items() if sign in words), process.pid)] = process
    return by_role


def report(folder):
    """As written, or {} while there is none."""
    path = folder / "report.json"
    return json.loads(path.read_text()) if path.exists() else {}
