"""A new measurement of a host needs its folder, its type and its section, and nothing else."""

import json
import shutil
import sys

from tests.support import jobs

LEAF = """
from typing import Annotated, TypedDict

from onlinetrace.online import merging
from onlinetrace.online.step import Step

class Squares(TypedDict):
    total: Annotated[int, sum]

SUM = Step("crowding.sum", lambda host, _: Squares(total=len(host.ranks) ** 2), merging.of(Squares))
"""
ROOT = """
from onlinetrace.model.measured import Crowding
from onlinetrace.online.crowding.leaf import SUM
from onlinetrace.online.feature import RunningSums

class CrowdingFeature(RunningSums):
    step, live_only = SUM, False

    def add_fields(self, into, sums):
        into.report.crowding = Crowding(sums["total"])

FEATURE = CrowdingFeature
"""
MEASURED = "class Measured(Struct, kw_only=True):\n"
TYPE = f"class Crowding(Struct):\n    squares: int\n\n{MEASURED}    crowding: Crowding | None = None\n"
SECTION = """SECTIONS = [
    Entry("crowding", lambda folder: Section("Crowding", [f"{folder.report.crowding.squares} squares"])),
"""
JOB = """
import sys
from pathlib import Path

# An editable install has a finder of its own, which would lead back to the sources.
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in finder.__module__]

from onlinetrace.cli.main import main
from tests.support.simulation import MS, Simulation, ring_exchange, spmd

scripts = spmd(8, lambda rank, script: [ring_exchange(rank, 8, script, MS) for _ in range(200)])
sys.argv = ["onlinetrace", "report", "--all", str(Simulation(Path.cwd(), scripts, ranks_per_host=3).run().path)]
sys.exit(main())
"""


def replace_once(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def test_a_toy_measurement_reaches_the_file_and_the_text(tmp_path):
    package = shutil.copytree(jobs.ROOT / "onlinetrace", tmp_path / "onlinetrace")
    (package / "online/crowding").mkdir()
    for name, text in ("__init__", ""), ("leaf", LEAF), ("root", ROOT):
        (package / f"online/crowding/{name}.py").write_text(text)
    replace_once(package / "model/measured.py", MEASURED, TYPE)
    replace_once(package / "report/contents_table.py", "SECTIONS = [\n", SECTION)

    job = jobs.run([sys.executable, "-c", JOB], cwd=tmp_path, env={"PYTHONPATH": f"{tmp_path}:{jobs.ROOT}"})

    squares = 3**2 + 3**2 + 2**2
    assert json.loads((tmp_path / "run/report.json").read_text())["crowding"] == {"squares": squares}
    assert f"{squares} squares" in job.stdout
