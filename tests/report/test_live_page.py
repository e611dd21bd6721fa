"""The page of a running job, with the test in the front-end's place."""

import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from onlinetrace.model.endings import Hang
from onlinetrace.report.page import Page
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from tests.report.pages import HANG, PLOT, plot_area, span, zoom
from tests.support.jobs import run
from tests.support.made_run import edit


class FrontEnd:
    def __init__(self, path, elapsed=3600):
        self.folder, self.path = RunFolder(path), path / layout.PAGE
        self.page = Page(self.path)
        self.publish(state="running", elapsed=elapsed)

    def publish(self, behind=0, **fields):
        """Returns a selector for the page once it has drawn this."""
        updated = (datetime.now(UTC) - timedelta(seconds=behind)).isoformat()
        self.folder.report = replace(self.folder.report, updated=updated, **fields)
        self.page.write(self.folder)
        return f"body[data-drawn='{updated}']"

    def add_window(self):
        windows = self.folder.detail.windows
        windows.append(replace(windows[-1], start=windows[-1].end, end=windows[-1].end + 1))


@pytest.fixture
def job(made):
    return FrontEnd(made)


def top(page, section):
    return page.evaluate(PLOT.format(section) + ".getBoundingClientRect().top")


def test_updates_a_reload_and_the_end_of_the_job_keep_the_readers_view(job, visit):
    page = visit(job.path, live=True)
    page.get_by_label("Region", exact=True).select_option("2")
    page.wait_for_selector(".lanes[data-range^='2000']")
    page.get_by_label("Snapshot", exact=True).fill("1")
    plots = ("stages", "load", "timeline")
    for section in plots:
        zoom(page, section)
    page.evaluate(f"scrollBy(0, {PLOT.format('stages')}.getBoundingClientRect().top - 100)")

    def view():
        chosen = page.get_by_label("Region", exact=True).input_value()
        snapshot = page.inner_text("#scatter output").partition(":")[2]
        return [span(page, section) for section in plots], chosen, snapshot

    before = view()
    page.reload()
    page.wait_for_selector("body[data-drawn]")
    assert (view(), top(page, "stages")) == (before, pytest.approx(100, abs=1))
    for news in ({"hang": Hang(**HANG)}, {"hang": None, "state": "finished"}):
        job.add_window()
        page.wait_for_selector(job.publish(**news))
        assert page.evaluate(PLOT.format("stages") + ".data[0].x.length") == len(job.folder.detail.windows)
        assert page.locator("#ending").count() == bool(news["hang"])
        assert view() == before
        assert top(page, "stages") == pytest.approx(100, abs=1)
    assert "finished in" in page.text_content("#status")


def test_a_plot_follows_the_job_again_once_its_zoom_is_undone_and_stays_in_place(made, visit):
    job = FrontEnd(made, elapsed=4)  # too young for a timeline
    page = visit(job.path, live=True)
    zoom(page, "stages")
    page.locator("#stages").get_by_label("Undo the zoom").click()
    page.wait_for_function(f"() => String({PLOT.format('stages')}.layout.xaxis.range) === '0,4'")
    job.add_window()
    page.wait_for_selector(job.publish())
    assert span(page, "stages") == [0, 5]
    before = top(page, "stages")
    assert page.locator("#timeline-plots").bounding_box()["y"] > 0
    page.wait_for_selector(job.publish(state="finished"))
    assert page.locator(".lanes").is_visible()
    assert top(page, "stages") == pytest.approx(before, abs=1)


def test_a_hang_shows_within_5_s_wherever_the_reader_is(job, visit):
    page = visit(job.path, live=True, before=lambda page: page.clock.install())
    plot_area(page, "timeline")
    # The page's clock stands still but for 5 s, so a busy machine cannot fail this.
    page.clock.pause_at(datetime.now(UTC) + timedelta(minutes=5))
    page.wait_for_selector("script[src]", state="detached")
    job.publish(hang=Hang(**HANG))
    for _ in range(5):
        page.clock.run_for(1000)
        page.wait_for_selector("script[src]", state="detached")
    page.wait_for_selector("#ending:has-text('Nothing has moved for 40 s.')")
    assert 0 <= page.locator("#live a").bounding_box()["y"] < 80


def test_only_a_silence_beyond_the_front_ends_promise_is_suspect(job, visit):
    job.publish(behind=7200, stale_after=600)  # The job's clock is two hours behind the reader's.
    page = visit(job.path, live=True, before=lambda page: page.clock.install())

    def news_after(seconds):
        page.clock.fast_forward(1000 * seconds)
        page.evaluate("document.querySelector('#live span').textContent = ''")
        return page.locator("#live span:has-text('Updated')").inner_text()

    # Until news comes, that cannot be told from a job that died two hours ago.
    assert "2 h ago" in (news := news_after(1)) and "has been killed" in news
    page.wait_for_selector("#status:has-text('last heard of')")
    page.wait_for_selector(job.publish(behind=7200))
    assert "killed" not in news_after(400) and "running for" in page.text_content("#status")
    assert "has been killed" in news_after(400)
    page.wait_for_selector(job.publish())
    assert "killed" not in page.inner_text("#live")


def test_a_late_block_and_a_dropped_region_are_survived(job, visit):
    page = visit(job.path, live=True)
    blocks = job.path.with_name("report-blocks")
    hidden = blocks.with_name("late")
    job.add_window()
    following = page.get_by_label("Keep refreshing")
    following.uncheck()
    drawn = job.publish(hang=Hang(**HANG), regions=job.folder.report.regions[1:])
    blocks.rename(hidden)
    following.check()
    page.wait_for_selector("#ending")
    hidden.rename(blocks)
    page.wait_for_selector(drawn)
    assert "dropped the region that was shown here, region 1" in page.inner_text("#timeline")
    assert span(page, "timeline")[0] >= 2000


def test_a_live_page_that_was_copied_alone_says_what_to_do(job, tmp_path, visit):
    shutil.copy(job.path, tmp_path)
    visit(tmp_path / layout.PAGE, live=True, ready="#live:has-text('onlinetrace report DIR --html')")


def test_an_update_writes_only_what_is_new_and_the_end_tidies_up(job):
    def files():
        return {path: (path.stat().st_ino, path.stat().st_size) for path in job.path.parent.rglob("*.*")}

    before = files()
    windows = job.folder.detail.windows
    windows[:2] = [replace(windows[1], start=0)]
    job.publish()
    after = files()
    changed = [path for path in after if after[path] != before.get(path)]
    assert sorted(path.parent.name for path in changed) == ["report-blocks", "run"]
    assert sum(after[path][1] for path in changed) < 20_000
    assert len(after) == len(before) - 1
    job.publish(state="finished")
    assert sorted(path.name for path in job.path.parent.glob("report*")) == [
        "report.html",
        "report.js",
        "report.json",
    ]


@pytest.mark.parametrize(("elapsed", "heavy"), [(30, False), (3600, True)])
def test_a_young_job_does_not_pay_for_timelines(made, elapsed, heavy):
    edit(made / layout.REPORT, state="running", elapsed=elapsed)
    script = f"""
import pathlib, sys
from onlinetrace.report.page import Page
from onlinetrace.store.folder import RunFolder
Page(pathlib.Path({str(made / layout.PAGE)!r})).write(RunFolder({str(made)!r}))
print(*sys.modules)"""
    loaded = {"numpy", "pyarrow", "rich"} & set(run([sys.executable, "-c", script]).stdout.split())
    assert loaded == ({"numpy", "pyarrow"} if heavy else set())
    assert len(list(made.glob("report-blocks/timeline-*"))) == 2 * heavy
