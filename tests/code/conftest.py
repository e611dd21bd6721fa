import pytest

from tests.code.sources import PROGRAMS
from tests.report.conftest import browser, visit  # noqa: F401
from tests.support import jobs
from tests.support.running import trace


@pytest.fixture(scope="session")
def deep_program(tmp_path_factory):
    return jobs.build(PROGRAMS / "deep.c", tmp_path_factory.mktemp("deep"), "-O2")


@pytest.fixture(scope="session")
def deep(deep_program):
    """The run folder."""
    return trace(deep_program.parent, deep_program, 1000).folder
