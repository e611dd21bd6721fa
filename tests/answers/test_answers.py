"""The report's answers and `onlinetrace predict`, on simulated run folders."""

import copy
import json

import pytest
from click.testing import CliRunner

from onlinetrace.answers.places import rank_list
from onlinetrace.answers.update import Answers
from onlinetrace.cli._replays import Replays
from onlinetrace.cli.predict import command
from onlinetrace.errors import InputError
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from tests.support.made_run import edit
from tests.support.simulated import MS, Call, simulate
from tests.support.simulated_run import write_run


def program(rank):
    uneven = Call("MPI_Allreduce", 2, (2 + 4 * rank) * MS, cluster=1 + rank)
    return [Call("MPI_Barrier", 1, 2 * MS), uneven]


def written(path, ranks=2, iterations=100, calls=program):
    rows, names, sizes = simulate(calls, ranks, iterations)
    return write_run(path, [rows], names, sizes)


@pytest.fixture
def folder(tmp_path):
    return written(tmp_path / "run")


def answers(signature=None):
    return Answers(signature)


def predicted(folder, *options):
    result = CliRunner().invoke(command, [str(folder.path), "--json", *options], catch_exceptions=False)
    return json.loads(result.output)


def part_of(folder, share, slower=1):
    """The same job, that far in."""
    running = RunFolder(folder.path)
    running.sites, running.detail = copy.deepcopy((folder.sites, folder.detail))
    running.report |= {"state": "running", "regions": []}
    for edge in running.detail["edges"]:
        edge["count"] *= share
        edge["burst_time"] *= share * slower
        edge["call_time"] *= share * slower
    return running


def test_the_verdict_names_the_place_and_the_gain(folder):
    fields = answers().update(folder, final=True).fields
    json.dumps([fields, folder.report], allow_nan=False)
    assert [loss["text"] for loss in fields["verdict"]["losses"]] == [
        "Rank 0 waits in MPI_Allreduce at app.c:20 for rank 1, computing at app.c:10-20. That is 25.0% of "
        "the ranks' time; spreading that work evenly would save 25.0% of the run."
    ]
    for entry in (fields, *folder.report["stages"], *folder.report["regions"]):
        assert entry["efficiency"]["load_balance"] == pytest.approx(0.75)
        assert entry["efficiency"]["transfer"] == pytest.approx(1, abs=0.001)
    first = fields["phases"][0]
    assert [first[name] for name in ("weight", "efficiency", "room")] == pytest.approx(
        [100, 2 / 3, 0.25], abs=0.001
    )


def test_a_region_also_stands_for_the_same_code_where_it_never_settled(folder):
    folder.report["regions"][0]["coverage"] = 0.3
    loss = answers().update(folder, final=True).fields["verdict"]["losses"][0]
    assert loss["gain"] == pytest.approx(0.25, abs=0.001)


def test_a_busy_moment_in_the_region_is_not_taken_for_the_whole_run(tmp_path):
    def disturbed(rank):
        return [Call("MPI_Barrier", 1, (2 + 2 * rank) * MS, off_cpu=2 * rank * MS)]

    folder = written(tmp_path / "run", calls=disturbed)
    for off_cpu, gain in ((1 / 3, 0.5), (1 / 30, 0.05)):
        folder.report["load"]["off_cpu"] = off_cpu
        losses = answers().update(folder, final=True).fields["verdict"]["losses"]
        assert [loss["gain"] for loss in losses if loss["kind"] == "off_cpu"] == pytest.approx(
            [gain], abs=0.001
        )


def test_time_that_we_took_is_no_loss_of_the_application(tmp_path):
    folder = written(
        tmp_path / "run",
        calls=lambda rank: [Call("MPI_Barrier", 1, (2 + 2 * rank) * MS, off_cpu=2 * rank * MS)],
    )
    folder.report["load"]["off_cpu"] = 1 / 3
    for slowdown, gains in ((1 / 4, [0.25]), (1 / 2, [])):  # rank 1 is off the CPU for half of the run
        folder.report |= {"hosts": 1, "overhead": {"slowdown": slowdown, "recorder_time": 0}}
        fields = answers().update(folder, final=True).fields
        assert [loss["gain"] for loss in fields["verdict"]["losses"]] == pytest.approx(gains, abs=0.001)
        assert fields["breakdown"]["onlinetrace"] == pytest.approx(slowdown, abs=0.001)


def test_a_reader_does_the_replays_that_the_job_put_off(folder):
    folder.report |= answers().update(folder, final=False, thorough=False).fields
    folder.report |= {"overhead": {"skipped": ["replays"]}, "warnings": []}
    assert [loss["place"] for loss in folder.report["verdict"]["losses"]] == [None]
    report = Replays().add_to(folder).report
    assert report["verdict"]["losses"][0]["place"] == "app.c:10-20"
    assert report["overhead"]["skipped"] == []


def test_ranks_that_share_cores_are_not_told_of_slow_transfer(tmp_path):
    rows, names, sizes = simulate(lambda rank: program(0), 2, 100, latency=MS)
    folder = write_run(tmp_path / "run", [rows], names, sizes)
    for shared, kinds in (
        ([], ["transfer"]),
        ([{"host": "n1", "ranks": "0-1", "cores": "0"}], ["off_cpu"]),
    ):
        folder.report["placement"] = {"shared_cores": shared}
        losses = answers().update(folder, final=True).fields["verdict"]["losses"]
        assert [loss["kind"] for loss in losses] == kinds


def test_a_full_trace_is_sampled_in_each_behaviour(tmp_path):
    even, names, sizes = simulate(lambda rank: program(0), 2, 5000, latency=MS)
    uneven = simulate(program, 2, 5000)[0]
    for name in ("burst_start", "start", "end"):
        uneven[name] += even["end"].max()
    folder = write_run(tmp_path / "run", [even, uneven], names, sizes)
    folder.report["regions"][0] |= {"kind": "full", "behaviour": None}
    folder.report["stages"] = [
        {"start": 0, "end": 30, "behaviour": 1, "load": {"mean": 20, "max": 20, "slowest": 0, "elapsed": 30}},
        {
            "start": 30,
            "end": 70,
            "behaviour": 2,
            "load": {"mean": 30, "max": 40, "slowest": 1, "elapsed": 40},
        },
    ]
    folder.detail["behaviours"] = [
        write_run(tmp_path / str(number), [rows], names, sizes).detail["behaviours"][0] | {"id": number}
        for number, rows in enumerate([even, uneven], start=1)
    ]
    answers().update(folder, final=True)
    transfers = [stage["efficiency"]["transfer"] for stage in folder.report["stages"]]
    assert transfers == pytest.approx([2 / 3, 1], abs=0.001)


def test_the_phase_model_shows_a_region_that_is_faster_than_the_run(folder):
    for edge in folder.detail["edges"]:
        edge["burst_time"] *= 2
        edge["call_time"] *= 2
    assert answers().update(folder, final=True).fields["phase_model"]["error"] == pytest.approx(-0.5)


def test_the_last_report_times_phases_in_all_of_a_region(tmp_path):
    def chunk(slowness):
        return simulate(lambda _: [Call("MPI_Barrier", 1, slowness * MS)], 2, 10_000)

    (fast, names, sizes), (slow, *_) = chunk(2), chunk(3)
    later = {name: slow[name] + fast["end"].max() for name in ("burst_start", "start", "end")}
    later |= {name: slow[name] + 10_000 for name in ("ordinal", "iteration")}
    folder = write_run(tmp_path / "run", [fast, slow | later], names, sizes)
    assert abs(answers().update(folder, final=True).fields["phase_model"]["error"]) < 0.001
    folder.report["state"] = "running"
    assert abs(answers().update(folder, final=False).fields["phase_model"]["error"]) > 0.1


def test_a_long_region_is_replayed_in_part_and_once(tmp_path):
    folder, front_end = written(tmp_path / "run", iterations=5000), answers()
    first = front_end.update(folder, final=False).fields
    assert folder.report["regions"][0]["replay"]["events"] == 8000
    layout.chunk_file(folder.path, 1, 0, 0).unlink()
    assert front_end.update(folder, final=True).fields == first


def test_a_region_too_large_for_the_front_end_is_null_and_says_so(folder):
    folder.manifest["chunks"]["1"][0]["events"] = 10**6
    found = answers().update(folder, final=True)
    assert found.fields["efficiency"]["load_balance"] == pytest.approx(0.75)
    assert found.fields["efficiency"]["transfer"] is None
    assert found.fields["verdict"]["losses"][0]["place"] is None
    assert "onlinetrace predict" in found.warnings["not_replayed"]


def test_a_large_job_gets_its_place_in_the_code_from_the_last_report(folder):
    folder.manifest["chunks"]["1"][0]["events"] = 400_000
    front_end = answers()
    folder.report["state"] = "running"
    assert front_end.update(folder, final=False).fields["verdict"]["losses"][0]["place"] is None
    folder.report["state"] = "finished"
    found = front_end.update(folder, final=True)
    assert found.fields["verdict"] == answers().update(RunFolder(folder.path), final=True).fields["verdict"]
    assert found.fields["verdict"]["losses"][0]["place"]
    assert "not_replayed" not in found.warnings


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
    start_up = {"previous": "7", "site": "1", "count": 2, "burst_time": 1.6, "call_time": 0}
    folder.detail["edges"].append(start_up)
    folder.report["load"] |= {name: folder.report["load"][name] + 0.8 for name in ("mean", "max", "elapsed")}
    folder.manifest["regions"][0]["coverage"] = 0.5
    folder.report["regions"][0]["coverage"] = 0.5
    layout.replace_json(folder.path / layout.DETAIL, folder.detail)
    layout.replace_json(folder.path / layout.MANIFEST, folder.manifest)
    layout.replace_json(folder.path / layout.REPORT, folder.report | {"elapsed": 1.6})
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


def test_a_signature_is_announced_once_and_then_kept(folder):
    front_end = answers(folder.path)
    found = front_end.update(part_of(folder, 0.05, slower=3), final=False)
    for share in (0.08, 0.11):
        assert front_end.update(part_of(folder, share, slower=3), final=False).announce == []
    assert found.fields["predicted"]["time"] == pytest.approx(2.4, rel=0.001)
    assert found.announce[0].startswith("predicted run time 2.4 s")
    later = front_end.update(part_of(folder, 0.9, slower=2), final=False)
    assert (later.fields["predicted"]["time"], later.announce) == (pytest.approx(2.4, rel=0.001), [])


def test_a_slow_start_does_not_count_for_the_whole_run(folder):
    front_end = answers(folder.path)
    for share in (0.04, 0.08, 0.12):  # the first 4% took twice as long
        found = front_end.update(part_of(folder, share, slower=1 + 0.04 / share), final=False)
    assert found.fields["predicted"]["time"] == pytest.approx(0.8 * 1.04, rel=0.001)


def test_a_signature_recognises_another_build(folder):
    rebuilt = part_of(folder, 0.1)
    rebuilt.sites = {f"{site}00": entry for site, entry in rebuilt.sites.items()}
    for edge in rebuilt.detail["edges"]:
        edge |= {end: f"{edge[end]}00" for end in ("previous", "site")}
    found = answers(folder.path).update(rebuilt, final=False)
    assert found.fields["predicted"]["time"] == pytest.approx(0.8, rel=0.001)


@pytest.mark.parametrize(
    ("other", "share", "reason"),
    [
        ({"ranks": 3}, 0.1, "has 3 ranks"),
        ({"calls": lambda rank: [Call("MPI_Barrier", 5, MS)]}, 0.1, "different program"),
        ({"iterations": 200}, 0.6, "more often"),
    ],
)
def test_another_job_gets_no_prediction_and_the_reason(folder, tmp_path, other, share, reason):
    found = answers(folder.path).update(part_of(written(tmp_path / "other", **other), share), final=False)
    assert found.fields["predicted"] is None
    assert reason in found.warnings["signature"]
    assert found.announce == [found.warnings["signature"]]


@pytest.mark.parametrize(
    ("command", "shared", "reason"),
    [
        ("lmp -var steps 16000 --token a", None, "has 16000 where that of"),
        ("lmp -var steps 1600", None, "has nothing where that of"),
        ("lmp -var steps 1600 --token a", {"redacted": True}, "is redacted"),
        ("/another/build -var steps 1600 --token b", {"redacted": False}, None),
    ],
)
def test_a_signature_needs_the_same_arguments_although_a_longer_job_begins_alike(
    folder, command, shared, reason
):
    edit(
        folder.path / "report.json",
        job={"command": ["lmp", "-var", "steps", "1600", "--token", "***"]},
        shared=shared,
    )
    running = part_of(folder, 0.1)
    running.report["job"] = {"command": command.split()}
    found = answers(folder.path).update(running, final=False)
    if reason:
        assert found.fields["predicted"] is None and found.announce == [found.warnings["signature"]]
        assert reason in found.warnings["signature"]
    else:
        assert found.fields["predicted"]["time"] == pytest.approx(0.8, rel=0.001)


def test_long_lists_of_ranks_are_cut_short():
    assert rank_list({0, 1, 2, 7}) == "0-2,7"
    assert rank_list(range(0, 100, 2)) == "0,2,4,6,8,10 and 44 more"
