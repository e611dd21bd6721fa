"""What Extrae writes beside an application's calls, in new traces and old ones."""

import numpy as np
import pytest
from pytest import approx

from onlinetrace import InputError
from onlinetrace.sources.imports import files
from onlinetrace.sources.imports.left_out import LeftOut
from tests.imports.made import MS, imported, ring, save_paraver, warning_codes

RUNNING, NOT_CREATED, SYNCHRONISING, FILE_IO, DISABLED, OTHERS = 1, 2, 5, 12, 14, 15
FLUSH, TRACER_STARTS = 40000003, 40000002


class Tasks:
    """The first program's two tasks, each with a clock in milliseconds."""

    def __init__(self):
        self.now, self.lines = [0, 0], []

    def state(self, task, length, state, event=None, value=1):
        start, end, head = self.now[task] * MS, (self.now[task] + length) * MS, f"1:1:{task + 1}:1"
        self.lines.append((start, f"1:{head}:{start}:{end}:{state}"))
        if event:
            self.lines += [(start, f"2:{head}:{start}:{event}:{value}"), (end, f"2:{head}:{end}:{event}:0")]
        self.now[task] += length

    def steps(self, count):
        """Each is 9 ms of work, and an all-reduce that ends 1 ms after the later task has come."""
        for _ in range(count):
            end = max(self.now) + 10
            for task in 0, 1:
                self.state(task, 9, RUNNING)
                self.state(task, end - self.now[task], SYNCHRONISING, 50000002, "10:50100004:1")

    def save(self, folder, programs="1:2(1:1,1:1)", communicators=("c:1:1:2:1:2",)):
        header = f"#Paraver (01/02/2026 at 10:00):{max(self.now) * MS}_ns:1(4):{programs},1"
        records = (line for _, line in sorted(self.lines, key=lambda line: line[0]))
        return save_paraver(folder, "\n".join([header, *communicators, *records, ""]))


def assert_only_steps(report, count):
    assert (report["ranks"], report["elapsed"]) == (2, approx(count / 100))
    assert report["efficiency"]["parallel"] == approx(0.9) and report["efficiency"]["load_balance"] == 1
    assert {name: call["count"] for name, call in report["calls"].items()} == {"MPI_Allreduce": 2 * count}


@pytest.mark.parametrize("counters_run", [False, True])
def test_tasks_that_only_read_counters_are_no_ranks(counters_run, tmp_path):
    """Extrae lists their communicators as the first program's."""
    tasks = Tasks()
    tasks.steps(10)
    for task in 1, 2, 3:
        tasks.lines += [(0, f"1:1:2:{task}:1:0:{100 * MS}:{RUNNING}")] * counters_run
        tasks.lines.append((MS, f"2:1:2:{task}:1:{MS}:42001000:17"))
    path = tasks.save(tmp_path, "2:2(1:1,1:1),3(1:1,1:1,1:1)", ["c:1:1:3:1:2:3", "c:1:2:1:3"])
    report = imported(tmp_path, path).report
    assert_only_steps(report, 10)
    assert "other_tasks" in warning_codes(report) and "unpaired" not in warning_codes(report)


def test_ranks_after_a_task_that_is_left_out_keep_their_messages(tmp_path):
    header, _, *records = ring([[MS, 2 * MS]] * 5).splitlines()
    lines = [header.replace(":1:2(1:1,1:1)", ":2:1(1:1),2(1:1,1:1)"), "c:2:1:2:1:2"]
    for fields in (record.split(":") for record in records):
        for program in (2, 8) if fields[0] == "3" else (2,):
            fields[program] = "2"
        lines.append(":".join(fields))
    messages = imported(tmp_path, save_paraver(tmp_path, "\n".join(lines))).messages().to_pylist()
    assert sorted((each["sender"], each["receiver"]) for each in messages) == [(0, 1)] * 5 + [(1, 0)] * 5


def test_records_of_the_old_format(tmp_path):
    tasks = Tasks()
    tasks.steps(10)
    tasks.lines += [(9 * MS, f"4:1:1:{task}:1:{9 * MS}:1:8:8:11:0") for task in (1, 2)]
    path = tasks.save(tmp_path, communicators=["c:1:1:2:1:2", "c:1:2:1:-1"])
    assert_only_steps(imported(tmp_path, path).report, 10)


@pytest.mark.parametrize("block_bytes", [300, 1 << 22])
@pytest.mark.parametrize("cause", ["disabled", "flush"])
def test_the_tracers_stretches_are_not_the_applications_loss(cause, block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    tasks = Tasks()
    tasks.steps(10)
    if cause == "flush":
        tasks.state(0, 3000, FILE_IO, FLUSH)
        tasks.state(1, 3000, SYNCHRONISING, 50000002, "10:50100004:1")
        tasks.state(0, 0, SYNCHRONISING, 50000002, "10:50100004:1")
    else:
        tasks.state(0, 3000, DISABLED)
        tasks.state(1, 3000, DISABLED)
    tasks.steps(10)
    report = imported(tmp_path, tasks.save(tmp_path)).report
    assert (report["elapsed"], report["efficiency"]["parallel"]) == approx((0.2, 0.9))
    assert report["calls"]["MPI_Allreduce"]["count"] == 40 + 2 * (cause == "flush")
    assert "For 3 s, some rank's tracer" in str(report["warnings"])


def test_a_trace_that_is_disabled_throughout(tmp_path):
    tasks = Tasks()
    tasks.state(0, 10, RUNNING)
    tasks.state(1, 10, DISABLED, 50000002, 10)
    with pytest.raises(InputError, match="shows nothing of the application"):
        imported(tmp_path, tasks.save(tmp_path))


def test_states_are_not_listed_as_calls(tmp_path):
    """Of 150 ms, each task is running for 90, and in the program's own I/O for 30."""
    tasks = Tasks()
    for task in 0, 1:
        tasks.state(task, 8, NOT_CREATED)
        tasks.state(task, 2, OTHERS, TRACER_STARTS)
    tasks.steps(10)
    for task in 0, 1:
        tasks.state(task, 30, FILE_IO)
        tasks.state(task, 6, FILE_IO, FLUSH)
        tasks.state(task, 4, NOT_CREATED)
    report = imported(tmp_path, tasks.save(tmp_path)).report
    assert list(report["calls"]) == ["MPI_Allreduce"] and "left_out" not in warning_codes(report)
    assert (report["efficiency"]["parallel"], report["breakdown"]["io"]) == approx((0.6, 0.2))


@pytest.mark.parametrize("block_bytes", [100, 1 << 22])
def test_records_that_are_there_twice(block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    tasks = Tasks()
    tasks.steps(1)
    path = tasks.save(tmp_path)
    lines = path.read_text().splitlines(keepends=True)
    for text, line in ("".join(lines + lines[2:]), 11), ("".join(lines[:3] + lines[2:]), 4):
        path.write_text(text)
        with pytest.raises(InputError, match=f"line {line}: it is out of order, or repeats"):
            imported(tmp_path, path)


def test_one_task_after_the_other(tmp_path, monkeypatch):
    """That is right within a block, and refused beyond."""
    tasks = Tasks()
    tasks.steps(20)
    tasks.lines = [(line.split(":")[3], line) for _, line in tasks.lines]
    assert_only_steps(imported(tmp_path, tasks.save(tmp_path)).report, 20)
    monkeypatch.setattr(files, "BLOCK_BYTES", 300)
    with pytest.raises(InputError, match="is far earlier than other threads"):
        imported(tmp_path, tasks.save(tmp_path))


@pytest.mark.parametrize("seed", range(20))
def test_times_close_up_by_what_is_left_out_before_them(seed):
    random, left_out, is_kept = np.random.default_rng(seed), LeftOut(), np.ones(200, bool)
    for start in np.sort(random.integers(0, 170, random.integers(12))).tolist():
        end = start + int(random.integers(30))
        left_out.add(start, end)
        is_kept[start:end] = False
    assert left_out.close_up(np.arange(201)).tolist() == [0, *np.cumsum(is_kept)]
