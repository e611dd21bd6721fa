"""Folders that the release wrote give the values that the release read from them."""

import json
import shutil

import pytest

import onlinetrace
from tests.compatibility import reading
from tests.compatibility.released import released
from tests.support.jobs import CLI, run

pytestmark = pytest.mark.parametrize("name", reading.FOLDERS)
VALUES = released("values.json")
# The release took the cluster's share from the region, 53.8%, where the exact totals have 55.6%.
CORRECTED = {"one host": {"--cluster 1=2": 5.007 - (5.007 - 3.099) * 55.6 / 53.8}}


def stored(name):
    return json.loads((reading.FOLDERS[name] / "report.json").read_text())


def holds(found, expected):
    """Whether they are equal, but for keys that were added."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def test_the_report_is_read_as_it_was_written(name):
    assert holds(onlinetrace.open(reading.FOLDERS[name]).report, stored(name))
    assert holds(reading.answer("report", reading.FOLDERS[name]), stored(name))


@pytest.mark.parametrize("command", ["report", "watch"])
def test_the_short_report_has_its_verdict(name, command):
    assert stored(name)["verdict"]["sentence"] in " ".join(
        reading.printed(command, reading.FOLDERS[name]).split()
    )


def test_the_report_is_shown(name):
    text, report = " ".join(reading.printed("report", reading.FOLDERS[name], "--all").split()), stored(name)
    expected = [
        report["verdict"]["sentence"],
        *(warning["message"] for warning in report["warnings"]),
        *(cluster["code"][0] for cluster in report["clusters"]),
    ]
    assert [each for each in expected if each not in text] == []


@pytest.mark.parametrize("table", reading.TABLES)
def test_tables(name, table):
    found, expected = reading.table(reading.FOLDERS[name], table), VALUES[f"{name}: {table}"]
    assert {column: found.get(column) for column in expected} == expected


@pytest.mark.parametrize("format", reading.FORMATS)
def test_exports(name, format, tmp_path):
    assert reading.exported(reading.FOLDERS[name], format, tmp_path / "out") == VALUES[f"{name}: {format}"]


def test_predictions(name):
    # The replay may improve, within the 1.5% that the release stated as its accuracy.
    expected = VALUES[f"{name}: predict"] | CORRECTED.get(name, {})
    assert reading.predicted(reading.FOLDERS[name]) == pytest.approx(expected, rel=0.015)


def test_capture_says_that_the_job_is_over(name, tmp_path):
    result = run([CLI, "capture", shutil.copytree(reading.FOLDERS[name], tmp_path / "run")], check=False)
    assert result.returncode == 2 and "is finished" in result.stderr
