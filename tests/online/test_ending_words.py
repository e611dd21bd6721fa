"""The words for a bad ending follow its data, unless an earlier release wrote them without it."""

import pytest

from onlinetrace.model.endings import EndedRank, Ending, Hang, StuckRanks
from onlinetrace.model.measured import JobFacts
from onlinetrace.model.notices import Notice, RankList
from onlinetrace.model.report import Report
from onlinetrace.report.wording.render import put_in_words

CRASH = EndedRank(3, "died", 1.5, signal="SIGSEGV", call="MPI_Send", code="a.c:7")


def in_words(**fields):
    report = Report(state="interrupted", ranks=64, elapsed=60, updated="", job=JobFacts(["app"]), **fields)
    put_in_words(report)
    return report


@pytest.mark.parametrize(
    ("ending", "sentence"),
    [
        (
            Ending([CRASH], 12, "stale"),
            "Rank 3 was ended by SIGSEGV after MPI_Send at a.c:7, 1.5 s into the run, and 11 other ranks followed.",
        ),
        (Ending([EndedRank(0, "aborted", 2)], 1), "Rank 0 called MPI_Abort, 2.0 s into the run."),
        (Ending([CRASH], None, "As it was."), "As it was."),
        (Ending([CRASH]), "Rank 3 was ended by SIGSEGV after MPI_Send at a.c:7, 1.5 s into the run."),
    ],
)
def test_an_endings_sentence(ending, sentence):
    assert in_words(ending=ending).ending.sentence == sentence


@pytest.mark.parametrize(
    ("waiting_for", "count", "before", "after"),
    [
        ("1", 1, "stale", "Rank 0: waiting in MPI_Recv at a.c:9, for rank 1."),
        (None, 0, "stale", "Rank 0: waiting in MPI_Recv at a.c:9."),
        ("1,3,...", None, "As it was.", "As it was."),
        ("1,3,...", None, "", "Rank 0: waiting in MPI_Recv at a.c:9, for ranks 1,3,...."),
    ],
)
def test_a_hangs_lines(waiting_for, count, before, after):
    group = StuckRanks("0", 1, "waiting", 5, "MPI_Recv", None, "a.c:9", waiting_for, count, text=before)
    hang = in_words(hang=Hang(5, 30, True, [group], [before, before])).hang
    assert hang.groups[0].text == hang.lines[1] == after
    assert hang.lines[0] in (after, "The job seems to hang: no rank has got further for 30 s.")


@pytest.mark.parametrize(
    ("notice", "words"),
    [
        (Notice("hang"), "seems to hang"),
        (Notice("slow_host"), "on some hosts."),
        (Notice("shared_core", figures={"hosts": 2}), "So it is on 1 more host."),
        (
            Notice("other_threads", figures={"cores": 2}, ranks=RankList("0-1", 2)),
            "2.0 cores busy in each of ranks 0-1.",
        ),
        (
            Notice("disturbed", "steal", {"start": 1, "end": 2, "peak": 0.2, "times": 2}),
            "20% of the CPU time of a host",
        ),
    ],
)
def test_a_warning_has_words_when_the_lists_that_it_names_are_gone(notice, words):
    report = in_words()
    report.warn(notice)
    put_in_words(report)
    assert words in report.warning(notice.code).message
