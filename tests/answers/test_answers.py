"""The report's answers and `onlinetrace predict`, on simulated run folders."""

import copy
import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from onlinetrace.answers.update import Answers
from onlinetrace.cli._replays import Replays
from onlinetrace.cli.predict import command
from onlinetrace.errors import InputError
from onlinetrace.model.detail import Edge
from onlinetrace.model.machine import Cores, Crowd
from onlinetrace.model.measured import Load, OwnCost, Stage
from onlinetrace.model.texts import SiteId
from onlinetrace.report.wording.render import put_in_words
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from tests.support.simulated import MS, Call, simulate
from tests.support.simulated_run import saved, write_run


def program(rank):
    uneven = Call("MPI_Allreduce", 2, (2 + 4 * rank) * MS, cluster=1 + rank)
    return [Call("MPI_Barrier", 1, 2 * MS), uneven]


def written(path, ranks=2, iterations=100, calls=program):
    rows, names, sizes = simulate(calls, ranks, iterations)
    return write_run(path, [rows], names, sizes)


@pytest.fixture
def folder(tmp_path):
    return written(tmp_path / "run")


def findings(folder, answers=None, final=True, **options):
    """In words. The folder's report gets them, and the warnings."""
    report = folder.report
    report.findings, notices = (answers or Answers()).update(folder, final, **options)
    report.warnings = []
    report.warn(*notices)
    put_in_words(report)
    return report.findings


def predicted(folder, *options):
    result = CliRunner().invoke(command, [str(folder.path), "--json", *options], catch_exceptions=False)
    return json.loads(result.output)


def test_the_verdict_names_the_place_and_the_gain(folder):
    found = findings(folder)
    assert [loss.text for loss in found.verdict.losses] == [
        "Rank 1 computes longer than the others at app.c:10-20 (25%, between 15% and 26%). Divide the work evenly "
        "among the ranks. That is 25.0% of the ranks' time. Rank 0 waits in MPI_Allreduce at app.c:20."
    ]
    assert saved(folder).report.findings == found
    for part in (found, *found.stages, *found.regions):
        assert part.efficiency.load_balance == pytest.approx(0.75)
        assert part.efficiency.transfer == pytest.approx(1, abs=0.001)
    first = found.phases[0]
    assert [first.weight, first.efficiency, first.room] == pytest.approx([100, 2 / 3, 0.25], abs=0.001)


def test_a_region_also_stands_for_the_same_code_where_it_never_settled(folder):
    folder.report.regions[0].coverage = 0.3
    assert findings(folder).verdict.losses[0].gain == pytest.approx(0.25, abs=0.001)


def disturbed(rank):
    """Rank 1 is off the CPU for half of the run."""
    return [Call("MPI_Barrier", 1, (2 + 2 * rank) * MS, off_cpu=2 * rank * MS)]


def test_a_busy_moment_in_the_region_is_not_taken_for_the_whole_run(tmp_path):
    folder = written(tmp_path / "run", calls=disturbed)
    load = folder.report.load
    for off_cpu, gain in ((1 / 3, 0.5), (1 / 30, 0.05)):
        load.preempted = off_cpu * load.mean
        losses = findings(folder).verdict.losses
        assert [loss.gain for loss in losses if loss.kind == "off_cpu"] == pytest.approx([gain], abs=0.001)


def test_time_that_we_took_is_no_loss_of_the_application(tmp_path):
    folder = written(tmp_path / "run", calls=disturbed)
    report = folder.report
    report.load.preempted = report.load.mean / 3
    for slowdown, gains in ((1 / 4, [0.25]), (1 / 2, [])):
        report.overhead = OwnCost(taken_by_processes=slowdown * report.elapsed)
        found = findings(folder)
        assert [loss.gain for loss in found.verdict.losses] == pytest.approx(gains, abs=0.001)
        assert found.breakdown["onlinetrace"] == pytest.approx(slowdown, abs=0.001)


def test_a_reader_does_the_replays_that_the_job_put_off(folder):
    assert [loss.place for loss in findings(folder, final=False, thorough=False).verdict.losses] == [None]
    folder.report.overhead.skipped = ["replays"]
    report = Replays().add_to(saved(folder)).report
    assert "at app.c:10-20" in report.findings.verdict.sentence
    assert report.overhead.skipped == []


def test_ranks_that_share_cores_are_not_told_of_slow_transfer(tmp_path):
    rows, names, sizes = simulate(lambda rank: program(0), 2, 100, latency=MS)
    folder = write_run(tmp_path / "run", [rows], names, sizes)
    for crowd, kinds in (
        (None, ["transfer"]),
        (Crowd(1, 1, "n1", "0-1", 2, 0, 1, 2, 2, 2), ["oversubscribed"]),
    ):
        folder.report.cores = Cores(2, 1, 2, False, crowd=crowd)
        assert [loss.kind for loss in findings(folder).verdict.losses] == kinds


def test_a_crowd_is_a_loss_only_if_it_holds_up_the_slowest_rank(folder):
    load = folder.report.load
    load.blocked = load.mean / 2
    for rank, is_loss in (load.slowest, True), (1 - load.slowest, False):
        folder.report.cores = Cores(2, 1, 2, False, crowd=Crowd(1, 1, "n1", str(rank), 2, 0, 1, 2, 2, 2))
        assert ("oversubscribed" in [loss.kind for loss in findings(folder).verdict.losses]) == is_loss


def test_a_core_that_is_lost_inside_calls_is_no_slow_transfer(tmp_path):
    rows, names, sizes = simulate(lambda rank: program(0), 2, 100, latency=MS)
    folder = write_run(tmp_path / "run", [rows], names, sizes)
    load = folder.report.load
    in_calls = load.elapsed - load.mean
    load.preempted_in_calls = 0.9 * in_calls
    found = findings(folder)
    assert found.verdict.losses[0].kind == "off_cpu"
    assert found.breakdown["off_cpu"] == pytest.approx(0.9 * in_calls / load.elapsed, rel=0.02)


def test_a_core_that_is_lost_inside_calls_counts_though_the_region_missed_it(tmp_path):
    """The region's calls take 1 ms. Over the run they took 10 ms, of which 9 were without a core."""
    rows, names, sizes = simulate(lambda rank: program(0), 2, 100, latency=MS)
    folder = write_run(tmp_path / "run", [rows], names, sizes)
    load = folder.report.load
    lost = load.preempted_in_calls = 9 * (load.elapsed - load.mean)
    load.elapsed += lost
    for edge in folder.detail.edges:
        edge.call_time *= 10
    assert findings(folder).breakdown["off_cpu"] == pytest.approx(lost / load.elapsed, rel=0.02)


def test_a_full_trace_is_sampled_in_each_behaviour(tmp_path):
    even, names, sizes = simulate(lambda rank: program(0), 2, 5000, latency=MS)
    uneven = simulate(program, 2, 5000)[0]
    for name in ("burst_start", "start", "end"):
        uneven[name] += even["end"].max()
    folder = write_run(tmp_path / "run", [even, uneven], names, sizes)
    report = folder.report
    report.regions[0].kind, report.regions[0].behaviour = "full", None
    report.stages = [Stage(0, 30, 1, load=Load(20, 20, 0, 30)), Stage(30, 70, 2, load=Load(30, 40, 1, 40))]
    folder.detail.behaviours = [
        replace(write_run(tmp_path / str(number), [rows], names, sizes).detail.behaviours[0], id=number)
        for number, rows in enumerate([even, uneven], start=1)
    ]
    transfers = [stage.efficiency.transfer for stage in findings(folder).stages]
    assert transfers == pytest.approx([2 / 3, 1], abs=0.001)


def test_the_phase_model_shows_a_region_that_is_faster_than_the_run(folder):
    for edge in folder.detail.edges:
        edge.burst_time *= 2
        edge.call_time *= 2
    assert findings(folder).phase_model.error == pytest.approx(-0.5)


def test_the_last_report_times_phases_in_all_of_a_region(tmp_path):
    def chunk(slowness):
        return simulate(lambda _: [Call("MPI_Barrier", 1, slowness * MS)], 2, 10_000)

    (fast, names, sizes), (slow, *_) = chunk(2), chunk(3)
    later = {name: slow[name] + fast["end"].max() for name in ("burst_start", "start", "end")}
    later |= {name: slow[name] + 10_000 for name in ("ordinal", "iteration")}
    folder = write_run(tmp_path / "run", [fast, slow | later], names, sizes)
    assert abs(findings(folder).phase_model.error) < 0.001
    folder.report.state = "running"
    assert abs(findings(folder, final=False).phase_model.error) > 0.1


def test_a_long_region_is_replayed_in_part_and_once(tmp_path):
    folder, front_end = written(tmp_path / "run", iterations=5000), Answers()
    first = copy.deepcopy(findings(folder, front_end, final=False))
    assert first.regions[0].replay.events == 8000
    layout.chunk_file(folder.path, 1, 0, 0).unlink()
    assert findings(folder, front_end) == first


def test_a_region_too_large_for_the_front_end_is_null_and_says_so(folder):
    folder.manifest.chunks[1][0].events = 10**6
    found = findings(folder)
    assert (found.efficiency.load_balance, found.efficiency.transfer) == (pytest.approx(0.75), None)
    assert found.verdict.losses[0].place is None
    assert "onlinetrace predict" in folder.report.warning("not_replayed").message


def test_a_large_job_gets_its_place_in_the_code_from_the_last_report(folder):
    folder.manifest.chunks[1][0].events = 400_000
    front_end, report = Answers(), folder.report
    report.state = "running"
    assert findings(folder, front_end, final=False).verdict.losses[0].place is None
    report.state = "finished"
    verdict = findings(folder, front_end).verdict
    assert verdict == findings(RunFolder(folder.path)).verdict and verdict.losses[0].place
    assert not report.warning("not_replayed")


@pytest.mark.parametrize(
    ("options", "speedup"),
    [
        ([], 1),
        (["--compute", " 2X "], 2),
        (["--compute", "0.5"], 0.5),
        (["--cluster", "1=10"], 1),
        (["--cluster", "2 = 2"], 8 / 5),
        (["--cluster", "2=6", "--cluster", "1=2"], 8 / 3),
        (["--balanced", "--compute", "2"], 8 / 3),
        (["--latency", "1 ms"], 8 / 10),
        (["--bandwidth", "8kB/s", "--latency", "0s"], 8 / 10),
    ],
)
def test_what_if(folder, options, speedup):
    result = predicted(folder, *options)
    assert result["speedup"] == pytest.approx(speedup, rel=0.005)
    assert result["measured"] / result["predicted"] == pytest.approx(result["speedup"])


def test_code_that_no_region_holds_is_not_balanced(folder):
    start_up = Edge(previous=SiteId(7), site=SiteId(1), count=2, burst_time=1.6, call_time=0)
    folder.detail.edges.append(start_up)
    report, load = folder.report, folder.report.load
    report.load, report.elapsed = Load(load.mean + 0.8, load.max + 0.8, load.slowest, load.elapsed + 0.8), 1.6
    report.regions[0].coverage = 0.5
    saved(folder)
    result = predicted(folder, "--balanced")
    assert (result["uncovered"], result["predicted"]) == pytest.approx((0.5, 0.8 + 0.6), abs=0.005)
    assert predicted(folder, "--compute", "2")["predicted"] == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize(
    "options",
    [
        *(f"--compute={text}" for text in ("0", "-2", "nan", "inf", "1e99", "1,5", "50%", "")),
        *(f"--cluster={text}" for text in ("1", "9=2", "a=2", "1=0", "1=2 --cluster=1=3")),
        *("--latency=5", "--latency=5m", "--bandwidth=0GB/s", "--bandwidth=10Gb/s"),
    ],
)
def test_bad_options_are_refused(folder, options):
    with pytest.raises(InputError):
        predicted(folder, *options.split())
