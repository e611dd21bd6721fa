"""The commands on real jobs. Their figures are in test_compare.py, and in the benchmarks."""

from pathlib import Path

import pytest
from pytest import approx

from tests.compare.competitor import competing
from tests.support.hosts import Hosts
from tests.support.jobs import RUN, build, run, traced
from tests.support.running import ask

pytestmark = pytest.mark.alone

PROGRAMS = Path(__file__).with_name("programs")


def test_clusters_and_phases_are_matched_after_a_rebuild(tmp_path):
    for name, flags, solve in (("a", [], 5000), ("b", ["-DMOVED", "-O2"], 40000)):
        run(traced(2, tmp_path / name, build(PROGRAMS / "paced.c", tmp_path, *flags), 40, solve))
    result = ask("compare", tmp_path / "a", tmp_path / "b")
    solve = max((row for row in result["clusters"] if row["a"] and row["b"]), key=lambda row: row["gap"])
    assert (solve["a"]["code"][0], solve["b"]["code"][0]) == ("paced.c:28-30", "paced.c:509-511")
    assert result["phases"][0]["a"]["weight"] == result["phases"][0]["b"]["weight"] == 40


def test_competing_traffic_is_seen_and_makes_a_comparison_unfair(tmp_path):
    program = build(PROGRAMS / "traffic.c", tmp_path)
    with Hosts(2, tmp_path, rate="200mbit") as hosts:
        for name, rate in (("quiet", 0), ("busy", 14e6)):
            with competing(hosts, [rate, rate]):
                run([*hosts.mpirun(), RUN, "--output", tmp_path / name, program, "halo", 280])
    quiet, busy = ask("report", tmp_path / "quiet"), ask("report", tmp_path / "busy")
    metrics = quiet["context"]["metrics"]
    assert metrics["traffic_ratio"]["mean"] == approx(1.07, abs=0.07) and metrics["stalls"]["hosts"] == 2
    assert metrics["other_traffic"]["max"] < 5e5 < 2e6 < busy["context"]["metrics"]["other_traffic"]["mean"]
    causes = [{stretch["cause"] for stretch in report["context"]["disturbances"]} for report in (quiet, busy)]
    assert ["network" in found for found in causes] == [False, True]
    result = ask("compare", tmp_path / "quiet", tmp_path / "busy")
    assert result["fair"] is False
