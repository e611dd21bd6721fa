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
    return {os.path.basename(row["folder"]): row for row in list_jobs(places, lambda share: None)["jobs"]}


def hour(ranks, compute, **fields):
    return {"ranks": ranks, "elapsed": 3600, "breakdown": {"compute": compute, "onlinetrace": 0.01}} | fields


def test_most_core_hours_lost_come_first(tmp_path):
    job(tmp_path / "ann" / "wide", **hour(1000, 0.94))
    job(tmp_path / "bob" / "2026" / "poor", **hour(10, 0.09))
    threads = {"openmp": {"threads": 8, "thread_time": 80 * 3600}, "efficiency": {"hybrid": 0.5}}
    job(tmp_path / "hybrid", **hour(10, 0.99, **threads))
    job(tmp_path / "released")
    rows = ask("jobs", tmp_path)["jobs"]
    released = 2 * REPORT["elapsed"] / 3600 * (1 - REPORT["efficiency"]["parallel"])
    assert [row["lost_core_hours"] for row in rows] == pytest.approx([50, 40, 9, released])
    assert rows[0]["folder"] == str(tmp_path / "ann" / "wide")
    assert (rows[-1]["cause"], rows[-1]["kind"]) == (REPORT["verdict"]["sentence"], "off_cpu")
    assert "99 of 1,090 core-hours were lost" in jobs.run([jobs.CLI, "jobs", tmp_path]).stdout


def test_damaged_and_unfinished_jobs_are_listed_as_such(tmp_path):
    job(tmp_path / "crashed", state="interrupted", ending={"sentence": "Rank 3 crashed.", "ranks": [3]})
    job(tmp_path / "killed", state="running")
    job(tmp_path / "running", state="running", stale_after=10**10, writer={"space": "", "pid": 1})
    (job(tmp_path / "early") / "report.json").unlink()
    (job(tmp_path / "cut") / "report.json").write_text('{"state": "fini')
    (job(tmp_path / "no manifest") / "manifest.json").unlink()
    (tmp_path / "cut.tar.gz").write_bytes(b"\x1f\x8b\x08")
    wrong = [{"ranks": "2"}, {"elapsed": None}, {"job": []}, {"regions": 3}, {"format": 99}, {"state": "odd"}]
    for number, fields in enumerate(
        [*wrong, {"ranks": 10**400}, {"job": REPORT["job"] | {"tags": {"a": 1}}}]
    ):
        job(tmp_path / f"wrong-{number}", **fields)
    rows = listed(tmp_path)
    states = {"crashed": "interrupted", "killed": "interrupted", "running": "running", "early": "no_report"}
    assert {name: row["state"] for name, row in rows.items()} == dict.fromkeys(
        os.listdir(tmp_path), "damaged"
    ) | states
    assert rows["crashed"]["cause"] == "Rank 3 crashed." and "was killed" in rows["killed"]["cause"]
    assert [row["lost_core_hours"] for row in rows.values()][3:] == [None] * 12
    said = jobs.run([jobs.CLI, "jobs", tmp_path, "--parquet", tmp_path / "jobs.parquet"]).stdout
    assert (
        "15 jobs: 11 damaged, 2 interrupted" in said
        and f"{tmp_path / 'cut' / 'report.json'} is damaged" in said
    )


def test_each_run_is_found_once_and_other_files_are_passed(tmp_path):
    job(tmp_path / "project" / "run")
    (tmp_path / "project" / "report.json").write_text("{}")
    (tmp_path / "project" / "round").symlink_to(tmp_path)
    with tarfile.open(tmp_path / "source.tar.gz", "w:gz") as tar:
        tar.add(__file__, "source/test.py")
    rows = list_jobs([tmp_path, tmp_path / "project" / "run"], lambda share: None)["jobs"]
    assert [row["folder"] for row in rows] == [str(tmp_path / "project" / "run")]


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
