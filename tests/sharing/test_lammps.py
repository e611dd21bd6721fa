"""A real LAMMPS run: what its folder stores, and what its archives hold."""

import getpass
import re
import shutil

import pytest

import onlinetrace
from onlinetrace.sharing.documents import files_of, noted
from onlinetrace.sharing.thinning import thinner_and_thinner
from onlinetrace.store.folder import RunFolder
from tests.compatibility import reading
from tests.sharing.archives import all_bytes, messages, readable, shared
from tests.support import jobs
from tests.support.running import ask, refusal, trace


@pytest.fixture(scope="module")
def archive(lammps, tmp_path_factory):
    output = tmp_path_factory.mktemp("archive") / "run.tar.gz"
    said = jobs.run([jobs.CLI, "share", lammps.folder, "--output", output, "--redact"]).stdout
    assert f"onlinetrace report {output}" in said
    return output


def test_the_report_says_whose_job_it_was(lammps):
    job, private = onlinetrace.open(lammps.folder).report["job"], lammps.private
    notes = jobs.run([jobs.need("readelf"), "-n", jobs.need("lmp")]).stdout
    assert job["build_id"] == re.search(r"Build ID: (\w+)", notes)[1]
    assert (job["user"], job["account"]) == (getpass.getuser(), private["account"])
    assert job["folder"] == str(lammps.folder.parent)
    assert job["tags"] == {"sponsor": private["tag"], "run": "***"}
    assert 10e6 < job["peak_memory"] < 1e9
    assert "exit_status" in job


def test_no_value_from_the_environment_is_stored(lammps):
    files = [path for path in lammps.folder.rglob("*") if path.is_file()]
    assert {path.suffix or path.name for path in files} >= {"log", ".yaml", ".html", ".json", ".parquet"}
    stored = b"".join(readable(path.name, path.read_bytes()) for path in files)
    assert [name for name, value in lammps.secrets.items() if value.encode() in stored] == []
    assert onlinetrace.open(lammps.folder).report["job"]["command"][-2:] == ["login", "***"]


def test_the_archive_is_small_and_has_the_same_figures(lammps, archive):
    assert archive.stat().st_size <= 200_000
    whole, small = onlinetrace.open(lammps.folder), onlinetrace.open(archive)
    for field in ("elapsed", "calls", "efficiency", "breakdown", "verdict"):
        assert small.report[field] == whole.report[field]
    assert small.totals()["count"] == whole.totals()["count"]
    assert small.events().num_rows == sum(region["events"] for region in small.report["regions"]) > 0
    assert "LAMMPS_NS::PairLJCut::compute" in small.samples()["function"].to_pylist()


def test_every_command_reads_it(lammps, archive, tmp_path):
    page = tmp_path / "page.html"
    assert "Parallel efficiency" in jobs.run([jobs.CLI, "report", archive, "--all", "--html", page]).stdout
    assert page.stat().st_size > 0
    assert ask("compare", lammps.folder, archive)["speedup"] == 1
    assert ask("predict", archive, "--compute", "2")["speedup"] > 1
    jobs.run([jobs.CLI, "export", archive, "--format", "paraver", "--output", tmp_path / "out"])
    assert list((tmp_path / "out").glob("*.prv"))
    assert [job["program"] for job in ask("jobs", archive.parent)["jobs"]] == ["lmp"]
    assert "is an archive" in refusal("symbolize", archive)
    assert "is a shared copy" in refusal("capture", archive)


def test_it_is_no_signature_of_another_command_line(lammps, tmp_path):
    archive = shared(lammps.folder, tmp_path / "base.tgz")
    script = jobs.WORKLOADS / "lammps-steady.in"
    words = ["lmp", "-in", script, "-log", "none", "-var", "steps", 20, "-var", "cells", 8]
    report = trace(tmp_path, "--signature", archive, *words).report
    assert f"where that of {archive} had {lammps.private['input']}." in messages(report)["signature"]
    assert report["predicted"] is None


def test_a_redacted_archive_holds_none_of_the_removed_values(lammps, archive, tmp_path):
    private = [*lammps.private.values(), getpass.getuser(), "/usr/", str(tmp_path.parent), "Debian"]
    plain = all_bytes(shared(lammps.folder, tmp_path / "plain.tar.gz"))
    assert [value for value in private if value.encode() not in plain] == []
    redacted = all_bytes(archive)
    assert [value for value in private if value.encode() in redacted] == []
    assert archive.read_bytes()[3:8] == bytes(5), "gzip's header has no name and no time"


@pytest.mark.parametrize("part", [0.1, 0.3, 0.6, 0.9])
def test_any_budget_is_kept_and_what_is_lacking_is_said(lammps, archive, tmp_path, part):
    budget = max(int(part * archive.stat().st_size), 6_000)
    whole = onlinetrace.open(lammps.folder)
    small = onlinetrace.open(shared(lammps.folder, tmp_path / "run.tgz", budget))
    assert small.report["left_out"] and "Left out to fit" in messages(small.report)["left_out"]
    assert small.report["verdict"] == whole.report["verdict"]
    assert sum(small.totals()["count"].to_pylist()) == pytest.approx(
        sum(whole.totals()["count"].to_pylist()), abs=2
    )
    assert small.events().num_rows == sum(region["events"] for region in small.report["regions"])


def test_what_a_copy_lacks_is_no_difference(lammps, tmp_path):
    for thinned in thinner_and_thinner(RunFolder(lammps.folder).documents):
        copy = shutil.copytree(lammps.folder, tmp_path / str(thinned.steps))
        for name, content in files_of(noted(thinned.documents, thinned.left_out, 1)).items():
            (copy / name).write_bytes(content)
        compared = reading.answer("compare", lammps.folder, copy)
        assert compared["speedup"] == 1
        assert all(abs(row["gap"]) < 1e-3 for row in compared["clusters"] + compared["calls"])


def test_a_mere_summary_is_still_shown_and_compared(lammps, tmp_path):
    small = shared(lammps.folder, tmp_path / "run.tgz", 6_000)
    assert "only a summary" in jobs.run([jobs.CLI, "report", small, "--html", tmp_path / "page.html"]).stdout
    compared = ask("compare", lammps.folder, small)
    assert "left_out" in messages(compared) and compared["speedup"] == 1
    assert compared["clusters"] == compared["calls"] == compared["phases"] == []
    assert "no region" in refusal("predict", small)


def test_too_small_a_budget_names_one_that_works(lammps, tmp_path):
    said = refusal("share", lammps.folder, "--output", tmp_path / "run.tgz", "--budget", "1kB")
    assert list(tmp_path.iterdir()) == []
    assert shared(lammps.folder, tmp_path / "run.tgz", 1000 * int(re.search(r"--budget (\d+)kB", said)[1]))
