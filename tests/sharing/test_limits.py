"""Runs with special files in them, or files that unpack to far more than they take."""

import gzip
import os
import shutil
import tarfile
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import onlinetrace
from onlinetrace.cli.main import commands
from onlinetrace.errors import InputError
from onlinetrace.store import archive
from tests.compatibility import reading
from tests.compatibility.released import RELEASED

# A reader that waits is stopped, even in another thread.
pytestmark = pytest.mark.timeout(60, method="thread")
RUN = RELEASED / "00eda40" / "run"
FILES = sorted(str(path.relative_to(RUN)) for path in RUN.rglob("*") if path.is_file() and path.name != "log")
SPECIAL = {"fifo": os.mkfifo, "device": lambda path: path.symlink_to("/dev/zero")}


def refused(path, said):
    """The most bytes that Python held before it refused the run."""
    tracemalloc.start()
    try:
        with pytest.raises(onlinetrace.RunFolderError, match=said):
            onlinetrace.open(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", SPECIAL)
@pytest.mark.parametrize("name", FILES)
def test_a_special_file_is_refused_by_name(tmp_path, name, kind):
    folder = shutil.copytree(RUN, tmp_path / "run")
    (folder / name).unlink()
    SPECIAL[kind](folder / name)
    error = (
        CliRunner().invoke(commands, ["share", str(folder), "--output", str(tmp_path / "a.tgz")]).exception
    )
    assert isinstance(error, InputError | OSError)
    assert "Not a regular file" in str(error) and name.removesuffix(".gz") in str(error)


def test_jobs_lists_a_run_whose_report_is_a_fifo_and_goes_on(tmp_path):
    for name in "good", "bad":
        shutil.copytree(reading.ONE_HOST, tmp_path / name)
    (tmp_path / "bad" / "report.json").unlink()
    for name in "bad/report.json", "pipe.tar.gz":
        os.mkfifo(tmp_path / name)
    good, bad = reading.answer("jobs", tmp_path)["jobs"]
    assert (good["state"], bad["state"]) == ("finished", "damaged") and "Not a regular file" in bad["cause"]
    refused(tmp_path / "pipe.tar.gz", "is not a folder or a shared archive")


@pytest.mark.parametrize(
    ("objects", "form", "said"),
    [
        (32_000_000, "archive", "report.json is over 20 MB"),
        (6_000_000, "archive", "more than 2,000,000 values"),
        (32_000_000, "gzip", "is over 20 MB"),
        (32_000_000, "gzip in an archive", "is over 20 MB"),
        (6_000_000, "plain", "more than 10,000,000 values"),
    ],
)
def test_a_report_of_millions_of_objects_is_refused_before_it_is_parsed(tmp_path, objects, form, said):
    files = {"report.json": b'{"calls":[' + b"{}," * objects + b"{}]}"}
    if "gzip" in form:
        files = {"report.json.gz": gzip.compress(files["report.json"])}
    if "archive" in form:
        files = {"run.tgz": archive.pack(files)}
    ((name, content),) = files.items()
    (tmp_path / name).write_bytes(content)
    assert refused(tmp_path / name, said) < 60e6  # parsing takes 70 bytes an object


def test_a_huge_plain_file_is_not_read_to_its_end(tmp_path):
    with (tmp_path / "report.json").open("wb") as file:
        file.truncate(10**11)
    assert refused(tmp_path, "is over 100 MB") < 250e6


def test_the_headers_of_an_archive_are_not_kept(tmp_path):
    with tarfile.open(tmp_path / "run.tgz", "w:gz") as tar:
        for number in range(100):
            tar.addfile(tarfile.TarInfo(f"{number}" + "x" * 500_000))
    assert refused(tmp_path / "run.tgz", "has no report.json") < 20e6


@pytest.mark.parametrize(("name", "table"), [("0-0.parquet", "events"), ("io/0-0.parquet", "io")])
def test_a_small_trace_file_of_millions_of_rows_is_refused(tmp_path, name, table):
    folder = shutil.copytree(RUN, tmp_path / "run")
    columns = dict.fromkeys(["call", "op", "path", "operation"], pa.nulls(5_000_000, pa.string()))
    pq.write_table(pa.table(columns), folder / "trace/region-1" / name, write_statistics=False)
    with pytest.raises(onlinetrace.RunFolderError, match="unpack to 5,000,000 rows"):
        getattr(onlinetrace.open(folder), table)()
