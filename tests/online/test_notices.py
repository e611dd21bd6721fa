"""The words for what the windows, stages and regions notice, where a simulated job seldom shows them."""

from types import SimpleNamespace

import pytest

from onlinetrace.model import rank_sets
from onlinetrace.model.measured import JobFacts
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Report
from onlinetrace.model.site_names import SiteName, SiteNames
from onlinetrace.online import publisher
from onlinetrace.online.error_boundary import ErrorBoundary
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.sites import Sites
from onlinetrace.ranges import parse_ranks
from onlinetrace.report.wording.render import put_in_words
from tests.support.simulation import MS, Simulation, ring_exchange, spmd


def said(*notices, **fields):
    report = Report(state="finished", ranks=1, elapsed=1, updated="", job=JobFacts(["app"]), **fields)
    report.warn(*notices)
    put_in_words(report)
    return {warning.code: warning.message for warning in report.warnings}


def test_scattered_ranks_that_are_missing_are_valid_data_and_few_words():
    ranks = RankTable(SimpleNamespace(), 200)
    ranks.answering = rank_sets.bits(range(1, 200, 2))
    ranks._heard = {ranks.answering: 0, ranks.missing: 2_500_000_000}
    (absence,) = ranks.absences()
    assert (parse_ranks(absence.ranks)[:3], absence.count) == ([0, 2, 4], 100)
    message = said(*ranks.notices(), missing=[absence])["missing_ranks"]
    assert message.startswith("Ranks are missing (0,2,4,6,8,10 and 94 more since 2.5 s). ")
    assert said(*ranks.notices())["missing_ranks"].startswith("Ranks are missing. ")


def test_ranks_that_aborted_and_ranks_that_died_are_both_named():
    ranks = RankTable(SimpleNamespace(), 4)
    ranks.answering, ranks.library = ranks.everyone, "MPICH"
    ranks.sets |= {"aborted": 0b0001, "died": 0b1100}
    assert said(*ranks.notices()) == {
        "interrupted": "The job was interrupted: rank 0 called MPI_Abort. Also, ranks 2-3 ended without MPI_Finalize."
    }


def test_an_error_is_noted_once_and_as_text_that_can_be_redacted():
    boundary = ErrorBoundary()
    for _ in range(2):
        with boundary("counting"):
            raise KeyError("/home/ann")
    (notice,) = boundary.notices
    assert notice.quoted == {"error": "KeyError('/home/ann')"}
    assert said(notice)["internal"].startswith("Failed while counting: KeyError('/home/ann').")


@pytest.mark.parametrize(
    ("notices", "words"),
    [
        (
            [
                Notice("drift", "", {"start": 0, "end": 20, "first": 0.002, "last": 0.004}),
                Notice("drift", "again", {"start": 30, "end": 50, "first": 0.004, "last": 0.003}),
                Notice("drift", "more", {"count": 2}),
            ],
            "The run drifts: little by little, an iteration grows from 2 ms to 4 ms (+100%) between 0 and 20 s. "
            "It also shrinks from 4 ms to 3 ms (-25%) between 30 and 50 s. It drifts 2 more times.",
        ),
        (
            [Notice("loop_paused", "often", {"count": 5, "length": 61})],
            "The job's loop stood still 5 times, for 61.0 s in all. That is not typical of it, so no "
            "representative region stands for that time.",
        ),
    ],
)
def test_several_of_a_kind_make_one_warning(notices, words):
    assert list(said(*notices).values()) == [words]


@pytest.mark.parametrize(
    ("second", "case", "words"),
    [
        ({"message": 4000}, "bytes", "MPI_Send sends 300% more bytes"),
        ({"line": 50}, "other_code", "other code runs: mostly MPI_"),
    ],
)
def test_a_stage_has_its_differences_as_data_and_in_words(simulate, second, case, words):
    def body(rank, script):
        for step in range(1200):
            ring_exchange(rank, 2, script, 10 * MS, **(second if step >= 600 else {}))

    stage = simulate(spmd(2, body)).run().report()["stages"][1]
    assert stage["differences"][0]["case"] == case
    assert stage["change"][0].startswith(words)


def test_a_failure_in_shortening_the_detail_does_not_cost_the_report(tmp_path, monkeypatch):
    def body(rank, script):
        for _ in range(100):
            ring_exchange(rank, 2, script, MS)

    monkeypatch.setattr(publisher, "with_largest_edges", lambda *_: 1 / 0)
    simulation = Simulation(tmp_path, spmd(2, body))
    simulation.controller.finish()
    report = simulation.report()
    assert report["state"] == "finished"
    assert "writing the snapshots" in report["warnings"]["internal"]


def test_a_call_is_named_with_as_much_as_is_known():
    names = {1: SiteName(call="MPI_Wait", code="halo.c:12"), 2: SiteName(call="MPI_Wait"), 3: SiteName()}
    sites = Sites(SimpleNamespace(), SimpleNamespace(), SiteNames(names))
    assert list(map(sites.call_code, names)) == ["MPI_Wait at halo.c:12", "MPI_Wait", None]


@pytest.mark.parametrize("notice", [Notice("of_next_year"), Notice("drift", "of_next_year", {"slope": 2})])
def test_a_later_releases_warning_is_still_named(notice):
    assert said(notice) == {
        notice.code: f"This release of onlinetrace has no words for the warning `{notice.code}`."
    }
