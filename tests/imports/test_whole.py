"""An imported trace is judged from all of it, however many calls or seconds its start-up takes."""

import pytest

from onlinetrace.answers import regions
from tests.imports.made import imported, ring, save_paraver

MS = 1_000_000


def with_start_up(tmp_path, seconds):
    """Over 10,000 even calls come first. In the loop the ranks are late by turns, so it takes 4/3 of their work."""
    start_up = [[seconds * MS] * 4] * 1000
    loop = [
        [40 * MS, 80 * MS] * 2,
        [80 * MS, 40 * MS] * 2,
    ] * 50  # so many that an odd one in a stage is no matter
    return imported(tmp_path, save_paraver(tmp_path, ring([*start_up, *loop]))).report


@pytest.mark.parametrize("seconds", [1, 10])
def test_the_main_loop_has_the_same_figures_after_any_start_up(tmp_path, seconds):
    report = with_start_up(tmp_path, seconds)
    loop = report["stages"][-1]["efficiency"]
    assert [loop["serialisation"], loop["transfer"]] == pytest.approx([3 / 4, 1], abs=0.005)
    assert report["efficiency"]["serialisation"] == pytest.approx((seconds + 6) / (seconds + 8), abs=0.005)
    assert report["breakdown"]["unexplained"] < 0.001
    (path,) = report["critical_path"]
    assert path["length"] == pytest.approx(seconds + 8, rel=0.01)
    assert abs(report["phase_model"]["error"]) < 0.001


def test_a_trace_of_very_many_calls_is_sampled_from_end_to_end(tmp_path, monkeypatch):
    monkeypatch.setattr(regions, "_MOST_READ", 4000)
    monkeypatch.setattr(regions, "_SLICE_EVENTS", 240)
    works = [[4 * MS] * 4] * 1000 + [[2 * MS, 4 * MS] * 2, [4 * MS, 2 * MS] * 2] * 500
    report = imported(tmp_path, save_paraver(tmp_path, ring(works))).report
    assert report["regions"][0]["replay"]["events"] < 6000
    assert report["breakdown"]["imbalance"] == pytest.approx(1 / 8, abs=0.01)
