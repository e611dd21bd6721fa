"""An ordinary program with the default settings starts before the agent's interpreter has."""

import re
import shutil
from pathlib import Path

import pytest

from onlinetrace.sources.live.library import recorder_path
from tests.support.jobs import BIN, RUN, run

ASKS = "--budget", "100MB"  # an option that the agent must check, at its default


def launcher(ranks, job):
    sizes = {"OMPI_COMM_WORLD_SIZE": str(ranks), "OMPI_COMM_WORLD_LOCAL_SIZE": str(ranks)}
    return sizes | {"OMPI_COMM_WORLD_RANK": "1", "PMIX_NAMESPACE": str(job)}


@pytest.fixture
def with_agent(tmp_path):
    """An installation whose agent is a script."""

    def install(script):
        library = tmp_path / "lib/python3.11/site-packages/onlinetrace"
        library.mkdir(parents=True)
        (tmp_path / "bin").mkdir()
        shutil.copy(recorder_path(), library)
        (agent := tmp_path / "bin/onlinetrace-agent").write_text(f"#!/bin/sh\n{script}\n")
        agent.chmod(0o755)
        return shutil.copy(RUN, tmp_path / "bin")

    return install


@pytest.mark.parametrize("options", [(), ("--",), ("--output", "run"), ("--output=./run", "--")])
def test_the_program_does_not_wait_for_the_agent(with_agent, tmp_path, options):
    """This agent starts only once the program has."""
    our_run = with_agent(f"until test -e started; do sleep 0.05; done; exec {BIN}/onlinetrace-agent")
    job = run([our_run, *options, "touch", "started"], cwd=tmp_path)
    assert "untraced" not in job.stderr


@pytest.mark.parametrize(
    "words",
    [
        (*ASKS, "true"),
        ("--output", "/proc/self/none/run", "true"),
        ("--output", "", "true"),
        ("--output", "x" * 241, "true"),
        ("mpirun", "--version"),
        ("./missing",),
        ("./script",),
    ],
)
def test_in_any_doubt_the_agent_is_asked(with_agent, tmp_path, words):
    our_run = with_agent("exit 1")
    Path(tmp_path / "script").write_text("#!/bin/sh\n")
    Path(tmp_path / "script").chmod(0o755)
    assert "the agent ended before it answered" in run([our_run, *words], cwd=tmp_path, check=False).stderr


@pytest.mark.parametrize("ranks", [2, 32, 33, 64, 65, 128, 200, 512, 1000])
def test_it_gets_the_environment_that_the_agent_would_give(tmp_path, ranks):
    def environment(*options):
        theirs = launcher(ranks, tmp_path) | {"OPENCL_LAYERS": "mine.so"}
        printed = run([RUN, *options, "env"], cwd=tmp_path, env=theirs).stdout
        return sorted(re.sub(r"(agent|launched|owner)=\d+", "", printed).splitlines())

    at_once = environment()
    assert at_once == environment(*ASKS)
    assert f"LD_PRELOAD={recorder_path()}" in at_once
