"""The table of sections, and what the sections make of new kinds of findings."""

import json

import pytest
from rich.console import Console

from onlinetrace.answers.update import Answers
from onlinetrace.model.findings import Findings
from onlinetrace.model.notices import Notice
from onlinetrace.report import contents_table, live
from onlinetrace.report.contents import Contents
from onlinetrace.report.contents_table import Entry, outline
from onlinetrace.report.sections import Section
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from tests.report.pages import LOAD, invoke
from tests.support.made_run import edit


def on_screen(folder, height):
    console = Console(width=100, height=height)
    with console.capture() as screen:
        console.print(live.fitted(RunFolder(folder), console))
    return screen.get()


def test_a_new_section_is_one_entry(made, monkeypatch):
    heat = Entry("heat", lambda folder: Section("Heat", [f"{folder.report.hosts} hosts are warm."]))
    monkeypatch.setattr(contents_table, "SECTIONS", [*contents_table.SECTIONS, heat])
    assert "\nHeat\n  2 hosts are warm.\n" in invoke("report", made, "--all").output
    assert "2 hosts are warm." in on_screen(made, 200)
    assert "warm" not in on_screen(made, 20)
    invoke("report", made, "--html", made / "page.html")
    assert "2 hosts are warm." in (made / "page.html").read_text()


def test_the_page_groups_the_sections_and_pairs_those_that_are_both_there(made):
    edit(made / layout.REPORT, efficiency={"parallel": 0.8})
    data = json.loads(Contents().update(RunFolder(made), 0, 0)[0])
    assert [(link["link"], link["key"]) for link in data["menu"]] == [
        ("Verdict", "verdict"),
        ("Breakdown", "efficiency"),
        ("Timeline", "timeline"),
        ("Over time", "stages"),
        ("Calls", "calls"),
        ("Bursts", "clusters"),
        ("Tracing", "regions"),
        ("Next", "next"),
    ]
    assert [section["key"] for section in data["sections"] if section["half"]] == ["calls", "traffic"]


def breakdown(folder, of_run, **fields):
    edit(folder / layout.REPORT, load=LOAD, breakdown=of_run, **fields)
    return outline(RunFolder(folder))["breakdown"]


def test_a_kind_of_loss_without_a_label_is_shown_by_its_key(made):
    (table,) = breakdown(made, {"compute": 0.7, "heat": 0.3, "cold": 0.0}).tables
    assert (table.rows, table.shares) == ([["Computing", "70.0%"], ["heat", "30.0%"]], [0.7, 0.3])


@pytest.mark.parametrize(
    ("reserved", "of_cores", "last_column", "is_no_loss"),
    [
        (True, {"compute": 0.25, "idle": 0.75}, {"Computing": "25.0%", "Empty cores": "75.0%"}, False),
        (False, {"compute": 0.25, "idle": 0.75}, {"Computing": "100.0%"}, True),
        (False, {"compute": 0.6, "threads": 0.4}, {"Computing": "60.0%", "Idle threads": "40.0%"}, False),
        (True, {"compute": 0.998, "idle": 0.002}, {"Computing": "100.0%"}, False),
    ],
)
def test_idle_threads_and_reserved_empty_cores_get_a_column(
    made, reserved, of_cores, last_column, is_no_loss
):
    cores = {"given": 16, "used": 4, "threads": 4, "reserved": reserved, "breakdown": of_cores}
    section = breakdown(made, {"compute": 1.0}, cores=cores)
    assert {row[0]: row[-1] for row in section.tables[0].rows} == last_column
    assert ("Empty cores are 75.0%" in section.notes[0] and "no loss" in section.notes[0]) == is_no_loss


def test_scattered_ranks_are_counted_and_not_all_listed(made):
    even, odd = (",".join(map(str, range(first, 128, 2))) for first in (0, 1))
    cause = {"ranks": odd, "count": 500, "state": "blocked"}
    edit(
        made / layout.REPORT,
        waiting=[{"kind": "late_sender", "share": 0.2, "ranks": even, "count": 64, "cause": cause}],
    )
    (row,) = outline(RunFolder(made))["waiting"].tables[0].rows
    assert (row[2], row[4]) == ("0,2,4,6,8,10 and 58 more", "ranks 1,3,5,7,9,11 and 494 more, blocked")


def test_the_readers_replays_replace_what_the_job_said_of_its_own(made, monkeypatch):
    notices = [Notice("unpaired", figures={"region": region, "share": 0.5}) for region in (1, 2)]
    monkeypatch.setattr(Answers, "update", lambda *_, **__: (Findings(), notices))
    said = {"code": "unpaired", "message": "In region 1, 40% of the time is unpaired."}
    edit(made / layout.REPORT, overhead={"skipped": ["replays"]}, warnings=[said])
    shown = invoke("report", made, "--all").output
    assert (shown.count("In region 1,"), shown.count("In region 2, 50%")) == (1, 1)


def test_a_sentence_is_shown_as_it_was_worded(made):
    sentence = "Writing out::a::b takes long."
    loss = {"kind": "io", "share": 0.2, "gain": 0.2, "text": sentence}
    edit(made / layout.REPORT, verdict={"sentence": sentence, "losses": [loss]})
    assert outline(RunFolder(made))["verdict"].lines[:2] == [sentence, f"1. {sentence}"]
