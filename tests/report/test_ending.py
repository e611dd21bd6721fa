"""A bad ending comes first, wherever a report is shown."""

import pytest

from onlinetrace.report import summary, terminal
from onlinetrace.report.contents_table import outline
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from tests.report.pages import HANG, PHONE, SEGFAULT, faults, span, table, written
from tests.support.made_run import edit, make_run

LOSS = {"kind": "imbalance", "share": 0.09, "gain": 0.09, "text": "Spreading it would save 9%."}
ADVICE = {"sentence": "Mending it would save 9%.", "losses": [LOSS]}
INTERRUPTED = {
    "code": "interrupted",
    "message": "The job was interrupted: rank 2 ended without MPI_Finalize.",
}
ODD = {"code": "odd", "message": "Something is odd."}


def shown(folder, **fields):
    edit(folder / layout.REPORT, **{"state": "interrupted", "verdict": ADVICE} | fields)
    opened = RunFolder(folder)
    return terminal.plain(outline(opened).values()), summary.closing_lines(opened.report, folder)


@pytest.mark.parametrize(
    ("fields", "first"),
    [
        ({"ending": SEGFAULT, "warnings": [ODD, INTERRUPTED]}, SEGFAULT["sentence"]),
        ({"warnings": [ODD, INTERRUPTED]}, INTERRUPTED["message"]),
        ({"warnings": [ODD], "ending": None}, "The job was interrupted after 4 s."),
        ({"warnings": [ODD], "ending": SEGFAULT, "hang": HANG | {"since": 3.0}}, SEGFAULT["sentence"]),
    ],
)
def test_the_ending_leads_and_advice_comes_late(made, fields, first):
    text, closing = shown(made, **fields)
    assert text.startswith(f"The job ended badly\n  {first}\n")
    assert (text.count(first), closing[0]) == (1, first)
    assert "This report has 1 warning." in text
    assert text.index("would save") > text.index("MPI calls, over all ranks")
    assert "would save" not in " ".join(closing)


def test_a_hang_is_in_the_past_once_the_job_is_killed(made):
    warnings = [{"code": "hang", "message": "Stuck."}, INTERRUPTED, ODD]
    text, _ = shown(made, state="running", hang=HANG, warnings=[warnings[0], ODD])
    assert text.startswith("The job hangs\n  Nothing has moved for 40 s.\n")
    assert "This report has 1 warning." in text
    killed = {"sentence": "Rank 2 was killed.", "ranks": [SEGFAULT["ranks"][0] | {"time": 42.0}]}
    text, _ = shown(made, hang=HANG, ending=killed, warnings=warnings)
    assert text.splitlines()[:4] == [
        "The job hung",
        "  From 2.0 s into the run, no rank got further for 40 s.",
        "  Ranks 0-3: waiting in MPI_Recv at ring.c:60.",
        "  Rank 2 was killed.",
    ]
    assert "hangs" not in text
    assert "This report has 1 warning." in text


def test_a_note_of_the_supervisors_overrules_the_last_report(made):
    (made / layout.MEMORY_NOTE).write_text("4.5 -1\n")
    text, _ = shown(made, state="running", updated="2020-01-01T00:00:00+00:00")
    assert text.startswith("The job was short of memory\n  Tracing stopped 4.5 s into the run")
    (made / layout.MEMORY_NOTE).write_text("4.5 -1\n9.0 3\n7.25 2\n")
    text, _ = shown(made, ending=SEGFAULT)
    assert text.splitlines()[1].startswith("  Rank 2 ran out of memory and was killed, 7.2 s into the run")
    assert "would save" not in text


def test_the_page_of_a_crash_opens_on_it_and_on_the_last_moments(tmp_path, visit):
    folder = make_run(tmp_path, kinds=("representative", "final"))
    shown(folder, ending=SEGFAULT, warnings=[INTERRUPTED])
    page = visit(written(folder), **PHONE, color_scheme="dark")
    keys = page.locator("section").evaluate_all("nodes => nodes.map((node) => node.id)")
    assert keys[:2] == ["ending", "timeline"]
    first = page.locator("#ending .text p").first
    assert (first.inner_text(), first.bounding_box()["y"] < 250) == (SEGFAULT["sentence"], True)
    assert [row["Where"] for row in table(page, "ending")] == [
        "after MPI_Allreduce at <b>ring.c</b>:100",
        "in MPI_Barrier at <b>ring.c</b>:100",
    ]
    assert page.get_by_text("would save").bounding_box()["y"] > 2 * PHONE["viewport"]["height"]
    assert span(page, "timeline")[1] == pytest.approx(2006)
    assert "✖ marks the rank that ended first" in page.inner_text("#timeline")
    assert faults(page) == []
