"""`onlinetrace jobs`, on copies of a released run folder."""

import json
import os
import shutil
import tarfile

import pyarrow.parquet as pq
import pytest
from playwright.sync_api import sync_playwright

from onlinetrace.errors import InputError
from onlinetrace.jobs import search
from onlinetrace.jobs.listing import list_jobs
from tests.report.pages import HANG, SEGFAULT
from tests.support import jobs
from tests.support.made_run import edit
from tests.support.running import ask, refusal

RELEASED = jobs.ROOT / "tests" / "store" / "format-1"
REPORT = json.loads((RELEASED / "report.json").read_text())
MARKUP = "<img src=x onerror=alert(1)></script>[red]\x1b[2J"


def job(folder, **fields):
    shutil.copytree(RELEASED, folder)
    edit(folder / "report.json", **fields)
    return folder


def listed(*places):
    return {os.path.basename(row.folder): row for row in list_jobs(places, lambda share: None).jobs}


def hour(ranks, compute, **fields):
    return {"ranks": ranks, "elapsed": 3600, "breakdown": {"compute": compute, "onlinetrace": 0.01}} | fields


def test_most_core_hours_lost_come_first(tmp_path):
    job(tmp_path / "ann" / "wide", **hour(1000, 0.94))
    job(tmp_path / "bob" / "2026" / "poor", **hour(10, 0.09))
    openmp = {
        "threads": 8,
        "thread_time": 80 * 3600,
        "useful": 40 * 3600,
        "serial": 40 * 3600,
        "imbalance": 0,
        "runtime": 0,
    }
    threads = {"openmp": openmp, "efficiency": {"hybrid": 0.5}}
    job(tmp_path / "hybrid", **hour(10, 0.99, **threads))
    job(tmp_path / "released")
    rows = ask("jobs", tmp_path)["jobs"]
    released = 2 * REPORT["elapsed"] / 3600 * (1 - REPORT["efficiency"]["parallel"])
    assert [row["lost_core_hours"] for row in rows] == pytest.approx([50, 40, 9, released])
    assert rows[0]["folder"] == str(tmp_path / "ann" / "wide")
    assert (rows[-1]["cause"], rows[-1]["kind"]) == (REPORT["verdict"]["sentence"], "off_cpu")
    assert "99 of 1,090 core-hours were lost" in jobs.run([jobs.CLI, "jobs", tmp_path]).stdout


def test_the_loss_of_a_run_that_was_not_measured_is_unknown(tmp_path):
    nothing = {"compute": 0, "onlinetrace": 0, "unexplained": 1}
    unmeasured = hour(8, 0, load=None, breakdown=nothing, efficiency={"parallel": None}, verdict=None)
    job(tmp_path / "unmeasured", **unmeasured)
    cores = {"given": 8, "used": None, "threads": 8, "reserved": True, "breakdown": nothing}
    job(tmp_path / "on known cores", **unmeasured, cores=cores)
    result = ask("jobs", tmp_path)
    assert [(row["core_hours"], row["lost_core_hours"]) for row in result["jobs"]] == [(8, None)] * 2
    assert result["lost_core_hours"] == 0


@pytest.mark.parametrize(("reserved", "hours", "lost"), [(True, 100, 69), (False, 50, 19)])
def test_core_hours_are_those_of_the_cores_and_empty_ones_count_only_if_reserved(
    tmp_path, reserved, hours, lost
):
    shares = {"compute": 0.3, "onlinetrace": 0.01, "threads": 0.1, "idle": 0.5, "a_new_kind": 0.09}
    cores = {"given": 100, "used": 40, "threads": 50, "reserved": reserved, "breakdown": shares}
    (row,) = ask("jobs", job(tmp_path / "run", **hour(10, 0.9, cores=cores)))["jobs"]
    assert (row["core_hours"], row["lost_core_hours"]) == pytest.approx((hours, lost))


def test_the_cause_is_the_bad_ending_that_the_report_leads_with(tmp_path):
    job(tmp_path / "hung", state="interrupted", hang=HANG | {"duration": 1.0}, ending=SEGFAULT)
    job(tmp_path / "crashed", state="interrupted", hang=HANG, ending=SEGFAULT)
    assert [(row["kind"], row["cause"]) for row in ask("jobs", tmp_path)["jobs"]] == [
        ("ending", SEGFAULT["sentence"]),
        ("hang", f"From 2.0 s into the run, no rank got further for 1 s. {HANG['lines'][1]}"),
    ]


def test_damaged_and_unfinished_jobs_are_listed_as_such(tmp_path):
    job(tmp_path / "crashed", state="interrupted", ending=SEGFAULT)
    job(tmp_path / "killed", state="running")
    job(tmp_path / "running", state="running", stale_after=10**10, writer={"space": "", "pid": 1})
    (job(tmp_path / "early") / "report.json").unlink()
    (job(tmp_path / "cut") / "report.json").write_text('{"state": "fini')
    (job(tmp_path / "no manifest") / "manifest.json").unlink()
    (tmp_path / "cut.tar.gz").write_bytes(b"\x1f\x8b\x08")
    wrong = [{"ranks": "2"}, {"elapsed": None}, {"job": []}, {"regions": 3}, {"format": 99}, {"state": "odd"}]
    wrong += [{"ranks": 10**400}, {"elapsed": 1e308}]
    wrong += [{"job": REPORT["job"] | fields} for fields in ({"tags": {"a": 1}}, {"peak_memory": 2**64})]
    for number, fields in enumerate(wrong):
        job(tmp_path / f"wrong-{number}", **fields)
    rows = listed(tmp_path)
    states = {"crashed": "interrupted", "killed": "interrupted", "running": "running", "early": "no_report"}
    assert {name: row.state for name, row in rows.items()} == dict.fromkeys(
        os.listdir(tmp_path), "damaged"
    ) | states
    assert rows["crashed"].cause == SEGFAULT["sentence"] and "was killed" in rows["killed"].cause
    assert [row.lost_core_hours for row in rows.values()][3:] == [None] * 14
    said = jobs.run([jobs.CLI, "jobs", tmp_path, "--parquet", tmp_path / "jobs.parquet"]).stdout
    assert (
        "17 jobs: 13 damaged, 2 interrupted" in said
        and f"{tmp_path / 'cut' / 'report.json'} is damaged" in said
    )


def test_each_run_is_found_once_and_other_files_are_passed(tmp_path):
    job(tmp_path / "project" / "run")
    (tmp_path / "project" / "report.json").write_text("{}")
    (tmp_path / "project" / "round").symlink_to(tmp_path)
    with tarfile.open(tmp_path / "source.tar.gz", "w:gz") as tar:
        tar.add(__file__, "source/test.py")
    rows = list_jobs([tmp_path, tmp_path / "project" / "run"], lambda share: None).jobs
    assert [row.folder for row in rows] == [str(tmp_path / "project" / "run")]


def test_folders_that_cannot_be_read_are_named(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if "closed" in os.path.basename(path):
            raise PermissionError(13, "Permission denied")
        return real(path)

    job(tmp_path / "run")
    monkeypatch.setattr(search.os, "scandir", scandir)  # root may read any folder
    messages = []
    for number in range(4):
        (tmp_path / f"closed{number}").mkdir()
        messages += [warning.message for warning in list_jobs([tmp_path], lambda share: None).warnings]
    assert messages[0] == f"1 folder could not be read: {tmp_path}/closed0 (Permission denied)."
    assert messages[3].startswith("4 folders") and messages[3].endswith(
        "closed2 (Permission denied) and others."
    )


def test_users_text_stays_text(tmp_path):
    about = dict.fromkeys(["user", "account"], MARKUP) | {"tags": {"note": MARKUP}}
    verdict = {"sentence": MARKUP, "losses": []}
    job(tmp_path / os.fsdecode(b"<b>\xff"), job=REPORT["job"] | about, verdict=verdict)
    page, table = tmp_path / "jobs.html", tmp_path / "jobs.parquet"
    said = jobs.run([jobs.CLI, "jobs", tmp_path, "--html", page, "--parquet", table]).stdout
    shown = MARKUP.removesuffix("\x1b[2J")
    assert shown + r"\x1b[2J" in said and "\x1b" not in said
    (row,) = ask("jobs", tmp_path)["jobs"]
    assert (row["user"], row["cause"], row["tags"]) == (MARKUP, MARKUP, {"note": MARKUP})
    assert pq.read_table(table).to_pylist() == [row | {"tags": [("note", MARKUP)]}]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=jobs.need("chromium")).new_page(offline=True)
        browser.goto(page.as_uri())
        browser.wait_for_selector("body[data-drawn]")
        assert browser.locator("main img, td b").count() == 0
        assert browser.locator("main").text_content().count(shown) == 4


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["absent"], "absent does not exist"),
        (["empty"], "No run was found"),
        (["run", "--parquet", "run/report.json"], "such as jobs.parquet"),
        (["run", "--html", "absent/jobs.html"], "there is no folder"),
    ],
)
def test_a_mistake_is_named(tmp_path, words, said):
    job(tmp_path / "run")
    (tmp_path / "empty").mkdir()
    assert said in refusal("jobs", *(word if word[0] == "-" else tmp_path / word for word in words))


def test_too_many_jobs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MOST_JOBS", 1)
    with pytest.raises(InputError, match="Give fewer folders"):
        listed(job(tmp_path / "a"), job(tmp_path / "b"))
