import pytest

from onlinetrace.report.sections import CALL_COLOUR, cluster_colour
from tests.report.pages import plot_area, span, traces, written, zoom
from tests.support.made_run import make_run

# The colour of the canvas at a column of a lane, and where that is in the window.
PIXEL = """([lane, column]) => {
    const canvas = document.querySelector('.lanes canvas'), {left, laneHeight} = canvas.parentNode.dataset;
    const box = canvas.getBoundingClientRect(), scale = canvas.width / box.width;
    const [x, y] = [Number(left) + column + 0.5, (lane + 0.7) * laneHeight];
    const colour = canvas.getContext('2d').getImageData(x * scale, y * scale, 1, 1).data.slice(0, 3);
    return [[...colour], box.x + x, box.y + y];
}"""


def rgb(colour):
    return list(bytes.fromhex(colour[1:]))


@pytest.fixture
def page(tmp_path, visit):
    """An iteration is 30 pixels wide when all are shown, so most calls are narrower than one."""
    page = visit(written(make_run(tmp_path, iterations=36, per_chunk=36)))
    page.get_by_label("Messages").uncheck()
    plot_area(page, "timeline")
    return page


def test_the_colours_are_what_happened_and_the_readout_agrees_with_each(page):
    def pixel(microseconds):
        (first, last), columns = span(page, "timeline"), int(page.get_attribute(".lanes", "data-columns"))
        return page.evaluate(PIXEL, [2, int((1000 + microseconds / 1000 - first) / (last - first) * columns)])

    one, two = map(cluster_colour, (1, 2))
    assert [pixel(time)[0] for time in (250, 600, 950, 5250)] == [*map(rgb, (one, two, CALL_COLOUR, one))]
    for section in ("scatter", "stages"):
        assert [trace["marker"]["color"] for trace in traces(page, section)[:2]] == [one, two]
    page.mouse.move(*pixel(600)[1:])
    assert page.inner_text(".readout") == (
        "Rank 2: a burst of 195 µs, in cluster 2 (ring.c:2), "
        "after MPI_Isend at ring.c:20 and before MPI_Test at ring.c:30"
    )

    page.get_by_label("Show all").click()
    # The lanes are in view, and the place for the readout is under the window's edge.
    page.evaluate(
        "scrollBy(0, document.querySelector('.lanes').getBoundingClientRect().bottom - innerHeight)"
    )
    words = {one: "in cluster 1", two: "in cluster 2", CALL_COLOUR: "Rank 0: MPI_"}
    seen = set()
    for column in range(300, 360):
        colour, *where = page.evaluate(PIXEL, [0, column])
        page.mouse.move(*where)
        said = page.inner_text(".readout")
        assert [rgb(each) == colour for each in words] == [text in said for text in words.values()], said
        seen.add(tuple(colour))
    assert len(seen) == 4
    box = page.locator(".readout").bounding_box()
    assert box["y"] + box["height"] <= page.viewport_size["height"] + 1


def test_keys_step_through_it_and_no_amount_of_zooming_breaks_it(page):
    def width():
        first, last = span(page, "timeline")
        return last - first

    before = width()
    zoom(page, "timeline")
    assert width() == pytest.approx(before / 5, rel=0.1)
    page.get_by_label("Show all").focus()
    for key in ("Tab", "0", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    said = []
    for _ in range(17):  # an iteration's bursts and calls
        page.keyboard.press("ArrowRight")
        said.append(page.inner_text(".readout"))
    assert "Rank 1: MPI_Isend at ring.c:20, 2 µs; 800 B to rank 2" in said
    assert len(set(said)) >= 15

    for _ in range(40):
        page.keyboard.press("+")
    assert page.inner_text("#timeline output") == "1 µs in view"
    assert page.evaluate(PIXEL, [1, 500])[0] != [0, 0, 0]
    page.keyboard.press("-")
    assert page.inner_text("#timeline output") == "3 µs in view"
    page.keyboard.press("0")
    assert width() == pytest.approx(36)
