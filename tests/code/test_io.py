import re

import pytest

import onlinetrace
from tests.code.sources import PROGRAMS
from tests.support import jobs
from tests.support.mpis import MPIS
from tests.support.running import trace

pytestmark = pytest.mark.alone

SAVES, SAVED = 20, 8 << 20


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return jobs.build(PROGRAMS / "checkpoint.c", tmp_path_factory.mktemp("checkpoint"))


@pytest.mark.parametrize(
    ("kind", "writers", "name"),
    [
        ("stdio", 1, r"state\.bin"),
        ("posix", 2, r"state\d+\.[01]\.bin and files like it"),
        ("mpi", 2, r"shared\.bin"),
    ],
)
def test_a_checkpoint_is_measured_and_named(checkpoint, tmp_path, kind, writers, name):
    _, report, printed = trace(tmp_path, checkpoint, kind, 20 * SAVES)
    seconds = list(map(float, re.findall(r"seconds (\S+)", printed)))
    assert report["io"]["bytes_written"] == SAVES * writers * SAVED
    assert report["io"]["time"] == pytest.approx(sum(seconds), rel=0.1)
    (loss,) = (loss for loss in report["verdict"]["losses"] if loss["kind"] == "io")
    assert re.search(f"writes? {name} .* (every 20 steps|{SAVES} times)", loss["text"])
    # The ranks lose the time of the writing, and at most as much again in waiting for it.
    lost = 2 * report["load"]["elapsed"] * report["breakdown"]["io"]
    assert 0.9 * sum(seconds) < lost < 2.02 * sum(seconds)
    assert writers == 2 or lost > 1.5 * sum(seconds), "a rank that writes nothing waits"
    assert report["breakdown"]["blocked"] < report["breakdown"]["io"] / 10
    assert sum(report["breakdown"].values()) == pytest.approx(1)


def moved(entry):
    return entry["bytes_read"], entry["bytes_written"]


@pytest.mark.parametrize("flags", ["-O0", "-O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64"])
@pytest.mark.parametrize("name", ["debian-openmpi", "debian-mpich"])
def test_every_interface_counts_once_and_only_files(tmp_path, name, flags):
    program = MPIS[name].build(PROGRAMS / "files.c", tmp_path, "-w", "-pthread", *flags.split())
    tracer = [jobs.RUN, "--full", "--output", tmp_path / "run"]
    jobs.run([*MPIS[name].launcher(1), *tracer, program, "text", 0], cwd=tmp_path)
    run = onlinetrace.open(tmp_path / "run")
    truth = {
        "posix": (120, 123),
        "replaced": (0, 9),
        "text": (25000, 25000),
        "thread": (0, 77),
        "mpi": (32, 40),
    }
    assert {each["path"]: moved(each) for each in run.report["io"]["files"]} == {
        str(tmp_path / file): sizes for file, sizes in truth.items()
    }
    assert moved(run.report["io"]) == tuple(map(sum, zip(*truth.values(), strict=True)))
    accesses = run.io().to_pandas().query(f"path == '{tmp_path}/posix'")
    assert list(zip(accesses["operation"], accesses["bytes"], strict=True)) == [
        *[("open", 0), ("write", 100), ("write", 20), ("write", 3), ("read", 120), ("close", 0)]
    ]


def test_more_files_than_the_table_holds_keep_their_bytes(tmp_path):
    program = jobs.build(PROGRAMS / "files.c", tmp_path, "-w", "-pthread")
    traced = trace(tmp_path, "--full", program, "text", 3000, ranks=1)
    assert traced.report["io"]["bytes_written"] == 25249 + 3000
    assert traced.report["io"]["files"][0]["path"].endswith("/many-*")
    assert traced.report["regions"][0]["lacking"] == ["io"]
