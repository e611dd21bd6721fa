"""A real job's page on a phone, on a desktop, in dark mode and on paper, and by keyboard."""

import re

import pytest

import onlinetrace
from onlinetrace.units import parse_time
from tests.report.pages import PHONE, PLOT, faults, plot_area, span, table, traces

SWATCHES = "nodes => nodes.map((node) => getComputedStyle(node).printColorAdjust)"


def brightness(page, selector):
    colour = page.locator(selector).first.evaluate("node => getComputedStyle(node).backgroundColor")
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / (3 * 255)


def test_on_a_phone_all_fits_and_a_tap_tells(real, visit):
    page = visit(real.folder / "report.html", **PHONE)
    assert faults(page) == []
    for section, said in (("timeline", ".readout:has-text('Rank ')"), ("stages", "#stages .hovertext")):
        box = plot_area(page, section)
        assert box["width"] > 280
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 4)
        box = page.wait_for_selector(said).bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= 390


def test_on_a_desktop_in_dark_mode_and_on_paper(real, visit):
    page = visit(real.folder / "report.html")
    keys = page.locator("section").evaluate_all("nodes => nodes.map((node) => node.id)")
    wanted = ["verdict", "breakdown", "functions", "timeline"]
    assert [key for key in keys if key in wanted] == [key for key in wanted if key in keys]
    assert (keys[0], faults(page), brightness(page, "#stages .main-svg")) == ("verdict", [], 1)

    page.emulate_media(color_scheme="dark")
    page.wait_for_function(
        f"() => {PLOT.format('stages')}.layout.template.layout.paper_bgcolor !== '#ffffff'"
    )
    assert faults(page) == []
    assert all(brightness(page, part) < 0.2 for part in ("body", "section", "#stages .main-svg"))

    sheets = page.pdf(format="A4").count(b"/Type /Page\n")
    # The page as it is when the browser takes it for the printer.
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert (faults(page), brightness(page, "#stages .main-svg")) == ([], 1)
    assert page.locator("main").bounding_box()["width"] <= (210 - 2 * 12) / 25.4 * 96
    assert set(page.locator(".swatch").evaluate_all(SWATCHES)) == {"exact"}
    assert not page.locator("nav").is_visible()
    assert page.pdf(format="A4").count(b"/Type /Page\n") == sheets > 1


def test_by_keyboard(real, visit):
    page = visit(real.folder / "report.html")
    while page.evaluate("document.activeElement.textContent") != "Over time":
        page.keyboard.press("Tab")
    whole = span(page, "stages")
    for key in ("Enter", "Tab", "+", "ArrowRight"):
        page.keyboard.press(key)
    assert span(page, "stages") == span(page, "load") == pytest.approx([3 / 8 * whole[1], 7 / 8 * whole[1]])
    for key in ("0", "Tab", "Enter"):
        page.keyboard.press(key)
    assert span(page, "stages") == whole
    assert traces(page, "stages")[0]["visible"] == "legendonly"


def test_no_two_figures_for_the_same_thing_disagree(real, visit):
    page, report = visit(real.folder / "report.html"), onlinetrace.open(real.folder).report
    verdict = page.inner_text("#verdict")

    def share(text):
        return float(text.strip("<%")) / 100

    def total(section, column):
        return sum(share(row[column]) for row in table(page, section))

    def near(figure, rounded=3):
        """To within the rounding of that many figures."""
        return pytest.approx(figure, abs=0.00051 * rounded)

    parts = {row[""]: share(row["Run"]) for row in table(page, "breakdown")}
    factors = [row["Run"] for row in table(page, "efficiency")]
    parallel, balance, communication = map(share, factors[:3])
    assert (sum(parts.values()), balance * communication) == (near(1, 9), near(parallel))
    # This job reports so often that tracing may outweigh its loss, which is then no advice.
    if saved := re.search(r"About (\d+%) of the run can be saved", verdict):
        assert saved[1] == re.search(r"(\d+%), between", verdict)[1]
    else:
        assert share(re.search(r"efficiency is (\d+%)", verdict)[1]) == near(parallel, 11)
    assert parts["Computing"] <= parallel + 0.001

    rows = {"transfer": "Transfer", "off_cpu": "Off the CPU"}
    losses = [loss["kind"] for loss in report["verdict"]["losses"]]
    for kind, figure in zip(
        losses, re.findall(r"([\d.]+%) of the ranks' time\.(?! That is not)", verdict), strict=True
    ):
        if kind in rows:
            assert share(figure) == parts[rows[kind]]
        elif kind in ("imbalance", "serial"):
            assert share(figure) <= parts["Imbalance and serial work"]
    tracing = re.findall(r"[\d.]+%", re.search("Tracing lengthened.*", verdict)[0])
    assert share(tracing[-1]) == near(parts.get("Tracing", 0), 2)

    # The time in calls: from the efficiency, the table of calls, the plot, and the phases.
    in_calls, bars = total("calls", "Of the run"), traces(page, "stages")
    (plotted,) = (bar for bar in bars if bar.get("name") == "In MPI")
    area = sum(width * (y or 0) for width, y in zip(plotted["width"], plotted["y"], strict=True))
    assert in_calls == pytest.approx(1 - parallel, abs=0.01)
    assert in_calls == pytest.approx(area / sum(plotted["width"]), abs=0.02)
    assert max(total("waiting", "Of the run"), total("phases", "Room")) <= in_calls + 0.01

    (line,) = (trace for trace in bars if trace.get("yaxis") == "y2")
    steps = list(zip(line["x"][::2], line["x"][1::2], line["y"][::2], strict=True))
    for row, stage in zip(table(page, "stages"), report["stages"], strict=True):
        within = [
            time for start, end, time in steps if time and end > stage["start"] and start < stage["end"]
        ]
        if within and not stage["drift"] and stage["iteration_time"]:
            assert 0.99 * min(within) <= parse_time(row["Iteration"]) <= 1.01 * max(within)

    counted = re.search(r"has (\d+) warning", verdict)
    assert page.locator("#warnings .item").count() == (int(counted[1]) if counted else 0)
    assert page.get_by_label("Region", exact=True).locator("option").count() <= len(table(page, "regions"))
