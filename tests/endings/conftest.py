"""Every job here runs as an ordinary user."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

import onlinetrace
from tests.launch.watch import processes_in, wait_for
from tests.support import jobs
from tests.support.mpis import MPIS

USER = 54322
# Root's Python may lie in its home. To be let in there gives no right over any process.
_AS_USER = (
    *(f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--securebits=+no_setuid_fixup"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
)


class User:
    def __init__(self, folder):
        self.folder, self.output = folder, folder / "run"
        self.prefix = [jobs.need("setpriv"), *_AS_USER, "env", f"HOME={folder}"] if os.geteuid() == 0 else []

    def traced(self, mpi, *words, ranks=2):
        return [*self.prefix, *MPIS[mpi].launcher(ranks), jobs.RUN, "--output", "run", *words]

    def configured(self, text):
        (self.folder / "config.yaml").write_text(text)
        return "--config", "config.yaml"

    def run(self, command, **options):
        job = jobs.run(command, cwd=self.folder, check=False, timeout=100, **options)
        wait_for(lambda: not processes_in(self.folder))
        return job

    def command(self, *words):
        return jobs.run([*self.prefix, jobs.CLI, *words], cwd=self.folder).stdout

    @property
    def report(self):
        assert not any("ERROR" in log.read_text() for log in self.output.glob("log*"))
        return onlinetrace.open(self.output).report


@pytest.fixture
def user():
    folder = Path(tempfile.mkdtemp(prefix="onlinetrace-test-"))
    if os.geteuid() == 0:
        os.chown(folder, USER, USER)
    yield User(folder)
    shutil.rmtree(folder)


@pytest.fixture(params=["debian-openmpi", "debian-mpich"])
def mpi(request):
    return request.param
