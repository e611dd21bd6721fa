"""One account: what each loss may take, the cores' breakdown, and what the first sentence may promise."""

import json
import textwrap

import pytest

from onlinetrace.analysis import cause, losses
from onlinetrace.analysis.analyse import analyse
from onlinetrace.answers.predict import predict
from onlinetrace.answers.update import Answers
from onlinetrace.model.detail import GroupSums
from onlinetrace.model.machine import Cores
from onlinetrace.model.measured import Load
from onlinetrace.model.notices import RankList
from onlinetrace.model.work import FileSeries, OpenMp, OtherThreads, Recurring
from onlinetrace.replay.changes import WhatIf
from onlinetrace.report.wording.losses import render as wording
from onlinetrace.report.wording.losses.subject import Advice, LossWords
from onlinetrace.report.wording.ranks import who
from onlinetrace.sharing.thinning import with_largest_edges
from onlinetrace.store.folder import RunFolder
from tests.answers.test_answers import findings, written
from tests.support.mixtures import analysed, check_wholes
from tests.support.simulated import MS, Call


def with_serial_input(message):
    """Rank 0 reads for 3 s and sends the input on. Then 500 even steps take 10 ms each."""

    def program(rank):
        sends = [Call("MPI_Send", 2, 3000 * MS, 1), Call("MPI_Send", 3, 0, 2), Call("MPI_Send", 3, 0, 3)]
        step = [Call("MPI_Allreduce", 12, 10 * MS)]
        if message and rank < 2:
            own = Call("MPI_Recv", 11, peer=0) if rank else Call("MPI_Send", 10, peer=1)
            step = (
                [own._replace(work=10 * MS), step[0]._replace(work=0)] if message == "after" else [own, *step]
            )
        return [*([Call("MPI_Recv", 4, 0, 0)] if rank else sends), *step * 500]

    return program


@pytest.mark.parametrize("message", [None, "before", "after"])
def test_a_message_between_two_ranks_does_not_move_the_blame_for_serial_input(tmp_path, message):
    job = analysed(tmp_path, with_serial_input(message), 4)
    check_wholes(job.report())
    # The totals alone must tell it too, since a running job's early reports have no replay.
    for found in RunFolder(job.path).report.findings, analyse(RunFolder(job.path).documents, []):
        (loss,) = found.verdict.losses
        assert (loss.kind, loss.place) == ("serial", "app.py:1-2")
        assert [loss.gain, loss.places[0].share] == pytest.approx([3 / 8 * 3 / 4] * 2, abs=0.002)


def uneven_kernels(count, steps):
    """Rank 0 takes three times as long as rank 1 in each, so a third of the run could be saved."""
    return lambda rank: (
        [Call("MPI_Allreduce", 10 + kernel, (3 - 2 * rank) * MS // 10) for kernel in range(count)] * steps
    )


@pytest.mark.parametrize(
    ("places", "words"),
    [
        (1, " at app.py:10."),
        (4, ", 25% of it from app.py:13 to app.py:10."),
        (150, ", spread over 150 places."),
    ],
)
def test_the_first_sentence_does_not_promise_at_one_place_what_all_of_them_would_gain(
    tmp_path, places, words
):
    sentence = analysed(tmp_path, uneven_kernels(places, 12_000 // places), 2).report()["verdict"]["sentence"]
    for place in (
        "at app.py:10-11",
        "at app.py:11-12",
        "at app.py:12-13",
    ):  # which of the equal ones is no matter
        sentence = sentence.replace(place, "from app.py:13 to app.py:10")
    assert f"About 33% of the run can be saved: rank 0 computes longer than the others{words}" in sentence


@pytest.mark.parametrize("listed", [200, 20])
def test_a_run_whose_pairs_of_sites_were_thinned_gives_the_same_answers(tmp_path, listed):
    folder = RunFolder(analysed(tmp_path, uneven_kernels(600, 30), 2).path)
    detail = folder.detail = with_largest_edges(folder.detail, listed)
    detail.behaviours = [with_largest_edges(behaviour, listed) for behaviour in detail.behaviours]
    del detail.edge_loads[listed // 4 :]
    assert predict(folder, WhatIf(balanced=True)).speedup == pytest.approx(1.5, rel=0.005)
    again, _ = Answers().update(folder, final=True)
    assert [(loss.kind, loss.gain) for loss in again.verdict.losses] == [
        ("imbalance", pytest.approx(1 / 3, abs=0.003))
    ]
    assert [part.breakdown["imbalance"] for part in (again, *again.stages)] == pytest.approx(
        [1 / 3] * 2, abs=0.003
    )


def test_the_waiting_ranks_are_those_that_compute_where_rank_0_serves(tmp_path):
    """Rank 0 serves, and rank 3 is late at the start, which no region holds."""

    def program(rank):
        return [Call("MPI_Barrier", 2, 2000 * MS * (rank == 3)), *[Call("MPI_Barrier", 3, 10 * MS)] * 400]

    run = RunFolder(analysed(tmp_path, program, 4).path).documents
    run.detail.groups = [
        GroupSums("0", 1, None, "service", Load(0.1, 0.1, 0, 6)),
        GroupSums("1-3", 3, None, "compute", run.report.load, run.detail.edges, run.detail.edge_loads),
    ]
    wait = analyse(run, []).waiting[0]
    assert (wait.ranks, wait.cause.ranks) == ("1-2", "3")


def with_threads(folder, threads, serial=0.0, imbalance=0.0):
    """Those are parts of the threads' time outside calls."""
    report = folder.report
    outside = threads * report.ranks * report.load.mean
    whole = threads * report.ranks * report.elapsed
    report.openmp = OpenMp(
        threads, whole, outside * (1 - serial - imbalance), outside * serial, outside * imbalance, 0
    )


def shares(breakdown):
    assert sum(breakdown.values()) == pytest.approx(1)
    return {column: round(share, 3) for column, share in breakdown.items() if share >= 0.001}


def test_the_cores_that_were_given_are_divided_like_the_ranks_time(tmp_path):
    folder = written(tmp_path / "run")  # two ranks compute for 3/4 of the time, and wait for the rest
    assert findings(folder).cores is None
    with_threads(folder, 4, imbalance=1 / 3)
    folder.report.cores = Cores(given=16, used=8, threads=8, reserved=True)
    found = findings(folder)
    assert shares(found.breakdown) == {"compute": 0.75, "imbalance": 0.25}
    assert shares(found.cores.breakdown) == {
        "compute": 0.25,
        "threads": 0.125,
        "imbalance": 0.125,
        "idle": 0.5,
    }
    assert found.cores.breakdown.keys() == {*found.breakdown, "idle", "threads"}
    assert found.efficiency.hybrid == pytest.approx(0.5, abs=0.001)
    folder.report.other_threads = OtherThreads("0", 1, cpu_time=4 * folder.report.elapsed)
    assert shares(findings(folder).cores.breakdown)["compute"] == 0.5


def test_a_rank_that_waits_for_a_core_holds_none(tmp_path):
    folder = written(tmp_path / "run", 4, calls=lambda rank: [Call("MPI_Barrier", 1, 4 * MS, off_cpu=2 * MS)])
    report = folder.report
    report.load.preempted, report.cores = (
        report.load.mean / 2,
        Cores(given=2, used=2, threads=4, reserved=True),
    )
    found = findings(folder)
    assert (shares(found.breakdown), shares(found.cores.breakdown)) == (
        {"compute": 0.5, "off_cpu": 0.5},
        {"compute": 1},
    )


def test_a_team_that_waits_for_its_ranks_io_is_counted_once(tmp_path):
    folder = written(tmp_path / "run", calls=lambda rank: [Call("MPI_Barrier", 1, 4 * MS)])
    folder.report.load.io = 0.4 * folder.report.load.mean
    with_threads(folder, 4, serial=(0.4 + 0.2) * 3 / 4)
    gains = {loss.kind: loss.gain for loss in findings(folder).verdict.losses}
    assert gains == pytest.approx({"io": 0.4, "threads": 0.2 * 3 / 4}, abs=0.001)


@pytest.mark.parametrize(("occasions", "how_often"), [(19, "every 50 steps"), (5, "20 times, or every ")])
def test_writing_has_the_period_of_what_recurs_as_often(tmp_path, occasions, how_often):
    folder = written(tmp_path / "run", calls=lambda rank: [Call("MPI_Barrier", 1, 4 * MS)])
    report = folder.report
    report.load.io, report.recurring = report.load.mean / 2, [Recurring(50, occasions, 0.5, "app.py:1")]
    folder.detail.file_series = [
        FileSeries(path="out/state.bin", several=False, times=20, time=1, bytes_read=0, bytes_written=10**6)
    ]
    (loss,) = findings(folder).verdict.losses
    wording.put_in_words(loss, report)
    assert f"write state.bin (1 MB) {how_often}" in loss.text


def test_a_new_loss_is_one_file_and_its_words(tmp_path, monkeypatch, request):
    source = '''
        """Bursts before a barrier are wasted."""

        from onlinetrace.analysis.cause import Cause
        from onlinetrace.analysis.ledger import Entry


        class Dawdling(Cause):
            def claim(self):
                for edge in self.books.detail.edges:
                    if self.books.sites.call(edge.site) == "MPI_Barrier":
                        self.ledger.take(Entry("dawdling", edge.burst_time, burst=edge.pair))
    '''
    (tmp_path / "dawdling.py").write_text(textwrap.dedent(source))
    monkeypatch.setattr(losses, "__path__", [*losses.__path__, str(tmp_path)])
    words = LossWords("dawdling", lambda subject: Advice(f"ranks dawdle{subject.where}", "Get on with it."))
    monkeypatch.setitem(wording.WORDS, "dawdling", words)
    cause.all_causes.cache_clear()
    request.addfinalizer(cause.all_causes.cache_clear)

    job = analysed(
        tmp_path, lambda rank: [Call("MPI_Allreduce", 8, 6 * MS), Call("MPI_Barrier", 9, 4 * MS)] * 400, 2
    )
    report = json.loads((job.path / "report.json").read_text())
    assert (
        report["verdict"]["sentence"]
        == "About 40% of the run can be saved: ranks dawdle at app.py:8-9. Get on with it."
    )
    assert shares(report["breakdown"]) == {"compute": 0.6, "dawdling": 0.4}


def test_a_list_of_ranks_is_bounded_and_valid_as_data_and_short_in_words():
    assert who(RankList.of({0, 1, 2, 7})) == "ranks 0-2,7"
    scattered = RankList.of(range(0, 16_384, 2))
    assert (scattered.ranks, scattered.count) == (",".join(map(str, range(0, 128, 2))), 8192)
    assert who(scattered) == "ranks 0,2,4,6,8,10 and 8,186 more"


@pytest.mark.parametrize("message", [None, "after"])
def test_a_full_trace_holds_the_first_burst_too(tmp_path, message):
    folder = RunFolder(analysed(tmp_path, with_serial_input(message), 4, full=True).path)
    (loss,) = predict(folder, WhatIf()).verdict.losses
    assert (loss.kind, loss.place, loss.gain) == ("serial", "app.py:1-2", pytest.approx(9 / 32, abs=0.002))
    assert predict(folder, WhatIf(balanced=True)).predicted == pytest.approx(5 + 3 / 4, rel=0.002)
    (path,) = predict(folder, WhatIf()).critical_path
    assert {place.code: place.share for place in path.sites}["app.py:1-2"] == pytest.approx(3 / 8, abs=0.002)
