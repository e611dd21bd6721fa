import json
from datetime import UTC, datetime

from onlinetrace.report import timeline
from onlinetrace.report.page import Page
from onlinetrace.report.sections import cluster_colour
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from tests.support.made_run import edit, make_run


def written(folder, page=None):
    (page or Page(folder / layout.PAGE)).write(RunFolder(folder))
    return folder / layout.PAGE


def traces(page, section):
    return page.evaluate(f"document.querySelector('#{section} .js-plotly-plot').data")


def test_the_timeline_shows_what_happened_in_each_clusters_one_colour(made, visit):
    page = visit(written(made))
    lanes, _, messages = traces(page, "timeline")
    colours = [colour for _, colour in lanes["colorscale"][::2]]

    def colour_at(microseconds):
        return colours[lanes["z"][2][round((1000 + microseconds / 1000 - lanes["x0"]) / lanes["dx"])]]

    assert [colour_at(time) for time in (250, 600, 5250)] == [cluster_colour(id) for id in (1, 2, 1)]
    assert colour_at(950) == colours[-1] != colour_at(865)
    assert len(messages["x"]) == 3 * 44
    assert (messages["x"][:2], messages["y"][:2]) == ([1000.503, 1000.76], [0, 1])
    for section in ("scatter", "stages"):
        assert [trace["marker"]["color"] for trace in traces(page, section)[:2]] == [
            *map(cluster_colour, (1, 2))
        ]


def test_a_large_job_is_binned_and_says_so(tmp_path, visit):
    folder = make_run(tmp_path, ranks=2048, per_host=128, iterations=2, source="</script><b>x</b>.c")
    edit(folder / layout.REPORT, load={"slowest": 777})
    page = visit(written(folder))
    assert "each row is the mean of 8" in page.inner_text("#load")
    assert "32 senders and 32 receivers" in page.inner_text("#traffic")
    assert "of its 2,048" in page.inner_text("#timeline")
    assert "</script><b>x</b>.c:1" in page.inner_text("#clusters")
    assert len(traces(page, "timeline")[0]["z"]) == 64
    assert 777 in [lane[0] for lane in json.loads(page.text_content("#timeline-1"))["lanes"]]


def test_a_running_jobs_page_refreshes_itself_and_keeps_the_view(made, visit):
    edit(made / layout.REPORT, state="running", updated=datetime.now(UTC).isoformat())
    page = visit(written(made), before=lambda page: page.clock.install())
    page.get_by_label("Region", exact=True).select_option("2")
    page.wait_for_function("() => document.querySelector('#timeline .js-plotly-plot').data[0].x0 > 2000")
    page.get_by_label("Zoom in").click()
    zoomed = traces(page, "timeline")[0]["x0"]
    edit(made / layout.REPORT, state="finished")
    written(made)
    page.clock.fast_forward(11_000)
    page.wait_for_selector("body[data-drawn] #verdict:has-text('finished in')")
    assert traces(page, "timeline")[0]["x0"] == zoomed


def test_a_job_that_has_only_begun_has_a_page(tmp_path, visit):
    folder = make_run(tmp_path, kinds=())
    edit(folder / layout.REPORT, calls={}, clusters=[], compute_time=None, efficiency=None, verdict=None)
    edit(folder / layout.DETAIL, windows=[], traffic=None)
    assert "No region has been kept" in visit(written(folder)).inner_text("main")


def test_a_region_is_read_once_and_again_when_it_changes(made, monkeypatch):
    reads = []
    monkeypatch.setattr(
        timeline, "read_files", lambda files, read=timeline.read_files: reads.append(files) or read(files)
    )
    page = Page(made / layout.PAGE)
    assert written(made, page).read_bytes() == written(made, page).read_bytes()
    assert len(reads) == 2
    manifest = RunFolder(made).manifest
    del manifest["chunks"]["2"][-1]
    edit(made / layout.MANIFEST, **manifest)
    written(made, page)
    assert len(reads) == 3


def test_a_region_whose_files_are_late_is_tried_again(made):
    page, chunk = Page(made / layout.PAGE), layout.chunk_file(made, 2, 0, 2)
    hidden = chunk.rename(made / "late")
    assert 'id="timeline-2"' not in written(made, page).read_text()
    hidden.rename(chunk)
    assert 'id="timeline-2"' in written(made, page).read_text()
