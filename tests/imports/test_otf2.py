"""OTF2 traces that are written here, event by event."""

import resource

import otf2
import pytest
from otf2 import Paradigm
from pytest import approx

from onlinetrace import InputError
from onlinetrace.config import Config
from onlinetrace.model.records import Op
from onlinetrace.sources.imports.otf2 import archive, reader
from tests.imports.made import imported, warning_codes
from tests.support import jobs


def write_waits_in_reverse(folder, rounds):
    """Rank 1 posts receives of 8 and then 16 bytes, and waits for the second first."""
    with otf2.writer.open(str(folder), timer_resolution=10**9) as trace:
        known = trace.definitions
        node = known.system_tree_node("host")
        ranks = [
            known.location("thread", group=known.location_group(f"{n}", system_tree_parent=node))
            for n in (0, 1)
        ]
        known.group(
            "all", group_type=otf2.GroupType.COMM_LOCATIONS, paradigm=otf2.Paradigm.MPI, members=ranks
        )
        group = known.group(
            "world", group_type=otf2.GroupType.COMM_GROUP, paradigm=otf2.Paradigm.MPI, members=[0, 1]
        )
        world = known.comm("world", group=group)
        sender, receiver = map(trace.event_writer_from_location, ranks)
        calls = [
            (sender, "MPI_Send", "mpi_send", (1, world, 0, 8)),
            (sender, "MPI_Send", "mpi_send", (1, world, 0, 16)),
            (receiver, "MPI_Irecv", "mpi_irecv_request", (1,)),
            (receiver, "MPI_Irecv", "mpi_irecv_request", (2,)),
            (receiver, "MPI_Wait", "mpi_irecv", (0, world, 0, 16, 2)),
            (receiver, "MPI_Wait", "mpi_irecv", (0, world, 0, 8, 1)),
        ]
        for count, (writer, name, event, fields) in enumerate(calls * rounds, 1):
            region = known.region(name, paradigm=otf2.Paradigm.MPI)
            writer.enter(100 * count, region)
            getattr(writer, event)(100 * count + 1, *fields)
            writer.leave(100 * count + 2, region)
    return folder / "traces.otf2"


@pytest.mark.parametrize("at_once", [23, 50_000])
def test_receives_are_matched_in_the_order_of_their_posting(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(archive, "_EVENTS_AT_ONCE", at_once)
    batches = reader._Otf2Reader(write_waits_in_reverse(tmp_path / "trace", 20), Config()).batches(
        lambda _: None
    )
    events = [each.events for batch in batches for each in batch if each.rank == 1]
    found = [pair for own in events for pair in own[own["op"] == Op.RECV][["ordinal", "bytes"]].tolist()]
    assert sorted(found) == list(enumerate([8, 16] * 20))


def write(folder, ranks, marks_mpi=True):
    """Each rank has a list of (name, start, end) in milliseconds, of regions or of the tracer's `flush` and `off`."""
    sizes = {"chunk_size_events": 1 << 18, "chunk_size_definitions": 1 << 18}
    with otf2.writer.open(str(folder / "trace"), timer_resolution=1000, **sizes) as trace:
        known = trace.definitions
        node = known.system_tree_node("host")
        for rank, stretches in enumerate(ranks):
            events = trace.event_writer(
                "main", group=known.location_group(f"{rank}", system_tree_parent=node)
            )
            for name, start, end in stretches:
                if name == "flush":
                    events.buffer_flush(start, end)
                elif name == "off":
                    events.measurement_on_off(start, otf2.MeasurementMode.OFF)
                    events.measurement_on_off(end, otf2.MeasurementMode.ON)
                else:
                    is_mpi = marks_mpi and name.startswith("MPI_")
                    region = known.region(name, paradigm=Paradigm.MPI if is_mpi else Paradigm.USER)
                    events.enter(start, region)
                    events.leave(end, region)
    return folder / "trace" / "traces.otf2"


def steps(start, count=10, work="solve", call="MPI_Barrier"):
    """Each is 9 ms of work and 1 ms in a call."""
    starts = range(start, start + 10 * count, 10)
    return [stretch for at in starts for stretch in ((work, at, at + 9), (call, at + 9, at + 10))]


def figures(report):
    return report["elapsed"], report["efficiency"]["parallel"]


def test_mpis_start_and_end_are_no_part_of_the_run(tmp_path):
    ranks = [[("MPI_Init", start, 1000), *steps(1000), ("MPI_Finalize", 1100, 3000)] for start in (0, 300)]
    report = imported(tmp_path, write(tmp_path, ranks)).report
    assert figures(report) == approx((0.1, 0.9)) and "left_out" not in warning_codes(report)


def test_waiting_in_mpi_finalize_for_a_rank_that_works_is_a_loss(tmp_path):
    ranks = [[("solve", 0, end), ("MPI_Finalize", end, 5000)] for end in (100, 300)]
    report = imported(tmp_path, write(tmp_path, ranks)).report
    assert (report["elapsed"], report["efficiency"]["load_balance"]) == approx((0.3, 2 / 3))


@pytest.mark.parametrize("call", ["hipEventSynchronize", "cudaMemcpy", "clFinish"])
def test_a_host_that_waits_for_its_device_is_not_computing(call, tmp_path):
    report = imported(tmp_path, write(tmp_path, [[("cudaMemcpyAsync", 0, 100), (call, 100, 1000)]])).report
    assert figures(report) == approx((1, 0.1)) and not report["job"]["mpi"]
    assert f"90% of the ranks' time is spent in {call}, where" in report["verdict"]["sentence"]


@pytest.mark.parametrize(
    ("marks_mpi", "work", "call"),
    [
        (True, "mpi_halo", "MPI_Barrier"),
        (True, "mpi_send", "MPI_Barrier"),
        (False, "mpi_halo", "MPI_Barrier() C"),
    ],
)
def test_a_users_function_may_be_named_like_mpis(marks_mpi, work, call, tmp_path):
    report = imported(tmp_path, write(tmp_path, [steps(0, work=work, call=call)] * 2, marks_mpi)).report
    assert figures(report) == approx((0.1, 0.9)) and list(report["calls"]) == ["MPI_Barrier"]


@pytest.mark.parametrize("at_once", [7, 50_000])
@pytest.mark.parametrize("cause", ["flush", "off"])
def test_the_tracers_stretches_are_not_the_applications_loss(cause, at_once, tmp_path, monkeypatch):
    """The other rank does its next 9 ms of work meanwhile, which is left out too, and then waits."""
    monkeypatch.setattr(archive, "_EVENTS_AT_ONCE", at_once)
    stopped = [*steps(0), (cause, 100, 1100), *steps(1100)]
    waiting = [*steps(0), ("MPI_Barrier", 109, 1110), *steps(1110, 9)]
    report = imported(tmp_path, write(tmp_path, [stopped, waiting])).report
    assert figures(report) == approx((0.2, (2 * 180 - 9) / 400))
    assert report["calls"]["MPI_Barrier"]["count"] == 40
    assert "For 1 s, some rank's tracer" in str(report["warnings"])


def test_a_sound_archive_beyond_a_limit_is_not_called_damaged(tmp_path):
    with pytest.raises(InputError, match="lasts over 78 hours"):
        imported(tmp_path, write(tmp_path, [[("solve", 0, 80 * 3_600_000)]]))


def test_more_ranks_than_files_may_be_open(tmp_path):
    path = write(tmp_path, [steps(0, 1)] * 150)
    command = f"ulimit -n 128; exec {jobs.CLI} import {path} --output {tmp_path / 'run'}"
    assert "150 ranks" in jobs.run(["sh", "-c", command]).stdout


def test_the_limit_on_open_files_is_raised_or_else_named(tmp_path, monkeypatch):
    path, limits = write(tmp_path, [steps(0)] * 4), [(66, 100)]
    monkeypatch.setattr(archive, "_READ_AHEAD", 5)
    monkeypatch.setattr(resource, "getrlimit", lambda _: limits[-1])
    monkeypatch.setattr(resource, "setrlimit", lambda _, wanted: limits.append(wanted))
    assert figures(imported(tmp_path, path).report) == approx((0.1, 0.9)) and limits[-1] == (100, 100)
    limits.append((66, 66))
    with pytest.raises(InputError, match="only 66 are allowed"):
        imported(tmp_path, path)
