import pytest
from click.testing import CliRunner

from onlinetrace.cli.main import commands
from tests.support.made_run import make_run


@pytest.fixture(scope="session")
def ring(tmp_path_factory):
    """Four ranks on two hosts, with one region of six iterations."""
    return make_run(tmp_path_factory.mktemp("ring"))


@pytest.fixture
def export(tmp_path_factory):
    """Exports a run folder into a new folder, and returns that."""

    def run(folder, format, *options):
        output = tmp_path_factory.mktemp("export") / "out"
        words = ["export", str(folder), "--format", format, "--output", str(output), *options]
        run.printed = CliRunner().invoke(commands, words, catch_exceptions=False).output
        return output

    return run
