"""`--signature`, on simulated run folders."""

import pytest

from onlinetrace.answers.signature import Signature
from onlinetrace.model.measured import Shared
from onlinetrace.model.site_names import SiteNames
from onlinetrace.report.wording.notices.answers import prediction_line
from onlinetrace.report.wording.templates import in_words
from onlinetrace.store.folder import RunFolder
from tests.answers.test_answers import written
from tests.support.simulated import MS, Call
from tests.support.simulated_run import saved


@pytest.fixture
def base(tmp_path):
    """It takes 0.8 s."""
    return written(tmp_path / "run")


def part_of(folder, share, slower=1):
    """The same job, that far in."""
    running = RunFolder(folder.path).documents
    running.report.state = "running"
    for edge in running.detail.edges:
        edge.count *= share
        edge.burst_time *= share * slower
        edge.call_time *= share * slower
    return running


def test_a_prediction_is_announced_once_and_then_kept(base):
    signature = Signature(base.path)
    news = signature.update(part_of(base, 0.05, slower=3), final=False)
    assert prediction_line(news).startswith("predicted run time 2.4 s")
    for share, slower in (0.08, 3), (0.11, 3), (0.9, 2):
        assert signature.update(part_of(base, share, slower), final=False) is None
        assert signature.predicted.time == pytest.approx(2.4, rel=0.001)


def test_a_slow_start_does_not_count_for_the_whole_run(base):
    signature = Signature(base.path)
    for share in (0.04, 0.08, 0.12):  # the first 4% took twice as long
        signature.update(part_of(base, share, slower=1 + 0.04 / share), final=False)
    assert signature.predicted.time == pytest.approx(0.8 * 1.04, rel=0.001)


def test_another_build_is_recognised(base):
    rebuilt = part_of(base, 0.1)
    rebuilt.sites = SiteNames({100 * site: name for site, name in rebuilt.sites.items()})
    for edge in rebuilt.detail.edges:
        edge.previous, edge.site = 100 * edge.previous, 100 * edge.site
    assert Signature(base.path).update(rebuilt, final=False).time == pytest.approx(0.8, rel=0.001)


def refusal(base, running):
    """Its words. It is announced once."""
    signature = Signature(base.path)
    assert signature.update(running, final=False) is signature.refusal and signature.predicted is None
    assert signature.update(running, final=False) is None
    return in_words(signature.refusal, running.report)


@pytest.mark.parametrize(
    ("other", "share", "reason"),
    [
        ({"ranks": 3}, 0.1, "has 3 ranks"),
        ({"calls": lambda rank: [Call("MPI_Barrier", 5, MS)]}, 0.1, "different program"),
        ({"iterations": 200}, 0.6, "more often"),
    ],
)
def test_another_job_gets_no_prediction_and_the_reason(base, tmp_path, other, share, reason):
    assert reason in refusal(base, part_of(written(tmp_path / "other", **other), share))


@pytest.mark.parametrize(
    ("command", "redacted", "reason"),
    [
        ("lmp -var steps 16000 --token a", False, "has 16000 where that of"),
        ("lmp -var steps 1600", False, "has nothing where that of"),
        ("lmp -var steps 1600 --token a", True, "is redacted"),
        ("/another/build -var steps 1600 --token b", False, None),
    ],
)
def test_the_arguments_must_be_the_same_although_a_longer_job_begins_alike(base, command, redacted, reason):
    base.report.job.command = ["lmp", "-var", "steps", "1600", "--token", "***"]
    base.report.shared = Shared(redacted)
    running = part_of(saved(base), 0.1)
    running.report.job.command = command.split()
    if reason:
        assert reason in refusal(base, running)
    else:
        assert Signature(base.path).update(running, final=False).time == pytest.approx(0.8, rel=0.001)
