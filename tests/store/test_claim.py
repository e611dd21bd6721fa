"""A job whose run folder is taken away writes nothing into the next folder of that name."""

import shutil

import pytest

import onlinetrace
from onlinetrace import notify
from onlinetrace.model.regions import Chunk
from onlinetrace.store import layout
from onlinetrace.store.create import claim, create
from onlinetrace.store.trace_budget import TraceBudget
from tests.support import jobs
from tests.tree.running import Running


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def empty(folder):
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("take_away", [shutil.rmtree, empty, lambda run: run.rename(run.with_name("old"))])
def test_no_writer_reaches_the_next_folder(tmp_path, take_away):
    run = create(tmp_path / "run")
    with claim(run) as first, notify.only_to_log(first / layout.LOG):
        budget = TraceBudget(first, 1_000_000)
        region, _ = budget.grant(None, [])
        notify.say("first")
        take_away(run)
        assert create(run) == run
        with claim(run) as second:
            TraceBudget(second, 1_000_000).grant(None, [])
            for path in layout.chunk_file(second, region, 0, 0), second / layout.LOG:
                layout.replace_file(path, b"second")
            before = contents(run)
            for write in (
                lambda: layout.replace_file(layout.chunk_file(first, region, 0, 0), b"first"),
                lambda: budget.grant(None, []),
                lambda: budget.publish([]),
            ):
                with pytest.raises(FileNotFoundError):
                    write()
            budget.delete(region, [Chunk()])
            budget.remove(region)
            for _ in range(2):  # the log is full, and is begun anew
                notify.say("x" * notify.LOG_BYTES)
            assert contents(run) == before
    assert sorted(path.name for path in run.iterdir()) == [layout.LOG, layout.TRACE]


def test_a_job_that_outlives_its_folder_leaves_the_next_alone(tmp_path):
    program, stop = jobs.build(jobs.ROOT / "tests/tree/programs/until_told.c", tmp_path), tmp_path / "stop"
    with Running(
        jobs.mpirun(1), tmp_path / "first", "full: true\ninterval: 200ms\n", program, stop, 0
    ) as first:
        first.until(lambda report: report["regions"])
        first.output.rename(
            tmp_path / "gone"
        )  # at one stroke, as a recursive delete could not while it writes
        shutil.rmtree(tmp_path / "gone", ignore_errors=True)
        jobs.run(jobs.traced(1, first.output, "--full", "--tag", "job=second", program, program, 0))
        second = contents(first.output)
        first.end_when_told(stop, ranks=1)
    assert contents(first.output) == second
    run = onlinetrace.open(first.output)
    assert run.report["job"]["tags"] == {"job": "second"} and run.report["state"] == "finished"
    assert run.events()["call"].to_pylist().count("MPI_Sendrecv") == 1
    assert "was removed or moved" in first.said and "next:" not in first.said
    assert not list(first.output.glob(f"{layout.CLAIM}*"))
