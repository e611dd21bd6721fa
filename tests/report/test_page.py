import json
import re
import shutil

import pytest

from onlinetrace.report import timeline
from onlinetrace.report.page import Page
from onlinetrace.store import layout
from tests.compare import synthetic
from tests.report.pages import LOAD, PHONE, faults, span, stored, traces, written
from tests.support.jobs import CLI, ROOT, run
from tests.support.made_run import edit, make_run


def timelines(path):
    """The regions that have one."""
    return sorted(json.loads(re.search('id="data">(.*?)</script>', path.read_text())[1])["timelines"])


@pytest.fixture
def reads(monkeypatch):
    reads = []
    monkeypatch.setattr(
        timeline, "read_files", lambda files, read=timeline.read_files: reads.append(files) or read(files)
    )
    return reads


def test_a_large_job_is_binned_and_says_so(tmp_path, visit):
    folder = make_run(tmp_path, ranks=2048, per_host=128, iterations=2, source="</script><b>x</b>.c")
    edit(folder / layout.REPORT, load=LOAD | {"slowest": 777})
    page = visit(written(folder), **PHONE)
    assert faults(page) == []
    assert "each row is the mean of 8" in page.inner_text("#load")
    assert "32 senders and 32 receivers" in page.inner_text("#traffic")
    assert "of its 2,048" in page.inner_text("#timeline")
    assert "</script><b>x</b>.c:1" in page.inner_text("#clusters")
    ranks = [lane[0] for lane in json.loads(page.text_content("[id^=timeline-]:not(div)"))["lanes"]]
    assert (len(ranks), 777 in ranks) == (64, True)


def test_bursts_longer_than_a_window_are_drawn_where_they_were_and_a_job_without_mpi_has_none(
    tmp_path, visit
):
    folder = make_run(tmp_path, kinds=())
    report, window = stored(folder / layout.REPORT), stored(folder / layout.DETAIL)["windows"][0]
    empty = window | {"compute": 0, "mpi": 0, "clusters": [], "load": [None] * 4, "host_load": {}}
    late = window | {"compute": 9, "mpi": 3, "clusters": [{"id": 1, "count": 1, "time": 9}]}
    windows = [sums | {"start": i, "end": i + 1} for i, sums in enumerate([window, empty, empty, late])]
    edit(folder / layout.DETAIL, windows=windows)
    calls = {"cudaDeviceSynchronize": report["calls"]["MPI_Waitall"]}
    edit(folder / layout.REPORT, job=report["job"] | {"mpi": ""}, calls=calls)
    page = visit(written(folder))
    bars, (load,) = traces(page, "stages")[0], traces(page, "load")
    assert (bars["width"], bars["y"]) == ([1, 3], pytest.approx([0.5, 0.75]))
    assert (load["x"], all(map(all, load["z"]))) == ([0, 1, 4], True)
    assert "MPI" not in page.text_content("main")


def test_a_job_that_has_only_begun_has_a_page(tmp_path, visit):
    folder = make_run(tmp_path, kinds=())
    edit(folder / layout.REPORT, calls={}, clusters=[], compute_time=None, efficiency=None, verdict=None)
    edit(folder / layout.DETAIL, windows=[], traffic=None)
    assert "No region has been kept" in visit(written(folder)).inner_text("main")


def test_a_region_is_read_once_and_again_when_it_changes(made, reads):
    page = Page(made / layout.PAGE)
    assert written(made, page).read_bytes() == written(made, page).read_bytes()
    assert len(reads) == 2
    manifest = stored(made / layout.MANIFEST)
    del manifest["chunks"]["2"][-1]
    edit(made / layout.MANIFEST, **manifest)
    written(made, page)
    assert len(reads) == 3


def test_a_region_whose_files_are_late_is_tried_again(made):
    page, chunk = Page(made / layout.PAGE), layout.chunk_file(made, 2, 0, 2)
    hidden = chunk.rename(made / "late")
    assert timelines(written(made, page)) == ["1"]
    hidden.rename(chunk)
    assert timelines(written(made, page)) == ["1", "2"]


def test_the_end_of_a_job_reads_a_bounded_part_of_a_large_trace(tmp_path, reads):
    folder = make_run(tmp_path / "run", ranks=8, kinds=("representative", "outlier", "representative"))
    manifest = stored(folder / layout.MANIFEST)
    for region, events in (("1", 400_000), ("2", 50_000_000)):
        for chunk in manifest["chunks"][region]:
            chunk["events"] = events
    edit(folder / layout.MANIFEST, **manifest)
    assert timelines(written(folder)) == ["1", "3"]
    assert [len(files) for files in reads] == [1, 8]
    run([CLI, "report", folder, "--html", tmp_path / "all.html"])
    assert timelines(tmp_path / "all.html") == ["1", "2", "3"]


def test_the_file_to_send_opens_alone_and_says_when_it_was_made(made, tmp_path, visit):
    edit(made / layout.REPORT, state="running")
    sent = tmp_path / "sent.html"
    assert f"Plots and timelines: {sent}" in run([CLI, "report", made, "--html", sent]).stdout
    shutil.rmtree(made)
    page = visit(sent)
    assert "last heard of after 4 s" in page.text_content("#status")
    assert "It does not change" in page.inner_text("#verdict")
    assert span(page, "timeline") == pytest.approx([1000, 1006])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("report.html", "belongs to a run"), ("detail.json", "file name"), ("no/page.html", "Cannot write")],
)
def test_a_bad_place_for_the_file_to_send_is_refused(made, name, cause):
    result = run([CLI, "report", made, "--html", made / name], check=False)
    assert (result.returncode, result.stdout, cause in result.stderr) == (2, "", True)


def test_a_folder_of_format_1_gives_a_file_to_send(tmp_path, visit):
    folder = ROOT / "tests" / "store" / "format-1"
    run([CLI, "report", folder, "--html", tmp_path / "old.html"])
    page = visit(tmp_path / "old.html")
    kept = json.loads((folder / layout.MANIFEST).read_text())["regions"]
    assert page.get_by_label("Region", exact=True).locator("option").count() == len(kept) > 0
    assert traces(page, "stages")


@pytest.mark.parametrize("command", ["compare", "scaling"])
def test_a_page_across_runs_has_short_names_and_shows_where_commands_differ(command, tmp_path, visit):
    for ranks, steps in ((1, "1500"), (2, "5000")):
        words = ["./app", *["--a-long-option"] * 8, "--steps", steps]
        folder = synthetic.write(synthetic.make(ranks=ranks, command=words), tmp_path / steps)
        report, sites = stored(folder / layout.REPORT), stored(folder / layout.SITES)
        for part in [*report["phases"], *sites.values()]:
            part["code"] = f"md::Comm::{part['code'][-2:]}"
        for cluster in report["clusters"]:
            cluster["code"] = [f"md::Comm::forward{cluster['id']} to md::Comm::reverse"]
        edit(folder / layout.REPORT, **report)
        edit(folder / layout.SITES, **sites)
    run([CLI, command, "1500", "5000", "--html", "page.html"], cwd=tmp_path)
    page = visit(tmp_path / "page.html", **PHONE)
    text = page.text_content("main")
    assert ("Comm::forward1 to reverse" in text, "md::" in text) == (True, False)
    assert ("--steps 1500" in text and "--steps 5000" in text) == (command == "compare")
    assert faults(page) == []
