"""A run of programs/streams.c, its archive and its redacted archive, all written by commit 00eda40.

The run had a `folder_budget`, so its JSON is compressed. Only the machine's id was taken out afterwards.
values.json has what that commit read from each.
"""

import pytest

import onlinetrace
from tests.compatibility import reading
from tests.compatibility.reading import stored
from tests.compatibility.released import RELEASED, released
from tests.compatibility.test_format_1 import holds

KEPT = RELEASED / "00eda40"
VALUES = released("00eda40/values.json")
pytestmark = pytest.mark.parametrize("name", ["run", "run.tar.gz", "redacted.tar.gz"])


def test_every_table_is_read_as_the_release_read_it(name):
    assert holds({table: reading.table(KEPT / name, table) for table in VALUES[name]}, VALUES[name])


def test_the_totals_are_the_programs(name):
    report = onlinetrace.open(KEPT / name).report
    assert report["calls"]["MPI_Sendrecv"]["count"] == report["calls"]["MPI_Barrier"]["count"] == 2 * 1500
    assert [(mark["name"], mark["count"]) for mark in report["marks"]] == [("step", 2 * 1500)]


def test_the_commands_open_it(name, tmp_path):
    sentence = stored(KEPT / "run.tar.gz", "report.json")["verdict"]["sentence"]
    assert sentence in " ".join(reading.printed("report", KEPT / name).split())
    assert [job["cause"] for job in reading.answer("jobs", KEPT / name)["jobs"]] == [sentence]
    assert reading.answer("compare", KEPT / "run", KEPT / name)["speedup"] == 1
    assert reading.answer("predict", KEPT / name, "--compute", 2)["speedup"] > 1
    reading.printed("share", KEPT / name, "--output", tmp_path / "again.tgz", "--redact")
    assert onlinetrace.open(tmp_path / "again.tgz").events() == onlinetrace.open(KEPT / name).events()


def test_it_opens_whole(name):
    report = stored(KEPT / name, "report.json")
    assert holds(onlinetrace.open(KEPT / name).report, report)
    assert holds(reading.answer("report", KEPT / name), report)
