"""What is kept of a run whose contents are known."""

import json
import shutil

import numpy as np
import pytest

import onlinetrace
from onlinetrace.report.wording.render import put_in_words
from onlinetrace.store import layout, parquet
from onlinetrace.store.folder import RunFolder
from tests.compatibility import reading
from tests.compatibility.test_format_1 import holds
from tests.sharing.archives import all_bytes, messages, shared
from tests.support import jobs
from tests.support.made_run import edit
from tests.support.running import ask, refusal


@pytest.mark.parametrize("name", reading.FOLDERS)
def test_a_run_that_fits_is_kept_whole(name, tmp_path):
    whole = onlinetrace.open(reading.FOLDERS[name])
    small = onlinetrace.open(shared(reading.FOLDERS[name], tmp_path / "run.tgz", 10**6))
    assert "left_out" not in small.report and holds(small.report["regions"], whole.report["regions"])
    assert small.events() == whole.events() and small.totals() == whole.totals()


@pytest.mark.parametrize("name", reading.FOLDERS)
def test_a_released_folder_is_shortened_and_redacted(name, tmp_path):
    small = onlinetrace.open(shared(reading.FOLDERS[name], tmp_path / "run.tgz", 20_000, redact=True))
    assert "parts_of_regions" in small.report["left_out"]
    assert small.events().num_rows == sum(region["events"] for region in small.report["regions"]) > 0


@pytest.mark.parametrize("per_chunk", [400, 80])
@pytest.mark.parametrize(("kind", "end"), [("representative", min), ("final", max)])
def test_a_region_is_cut_to_whole_iterations_and_a_final_one_keeps_its_end(
    made, tmp_path, kind, end, per_chunk
):
    folder = made(kinds=[kind], iterations=400, per_chunk=per_chunk, jitter=999)
    whole, small = onlinetrace.open(folder), onlinetrace.open(shared(folder, tmp_path / "run.tgz", 20_000))
    (region,) = small.report["regions"]
    count = region["iterations"]
    assert (tmp_path / "run.tgz").stat().st_size > 14_000
    assert 1 < count < 400 and (region["reduced"], region["error"]) == (["shortened"], None)
    assert f"keeps {count} of its 400 iterations" in messages(small.report)["left_out"]
    for table in ("events", "bursts"):
        before = getattr(whole, table)()
        iteration = before["iteration"].to_numpy()
        expected = before.filter(abs(iteration - end(iteration)) < count)
        assert getattr(small, table)().select(["rank", "start", "end", "site"]) == expected.select(
            ["rank", "start", "end", "site"]
        )


def test_a_wide_job_keeps_its_first_ranks(made, tmp_path):
    folder = made(ranks=512, per_host=16, iterations=2, per_chunk=2, jitter=999)
    small = onlinetrace.open(shared(folder, tmp_path / "run.tgz", 12_000))
    (region,) = small.report["regions"]
    assert "fewer_ranks" in region["reduced"] and region["iterations"] == 1
    assert set(small.events()["rank"].to_pylist()) == set(range(region["ranks"])) != set(range(512))


def test_an_outlier_is_dropped_rather_than_cut_and_a_full_trace_stands_only_for_itself(made, tmp_path):
    folder = made(kinds=["full", "outlier"], iterations=400, per_chunk=100, jitter=999)
    for name in "report.json", "manifest.json":
        regions = json.loads((folder / name).read_text())["regions"]
        edit(folder / name, regions=[region | {"coverage": 0.4} for region in regions])
    report = onlinetrace.open(shared(folder, tmp_path / "run.tgz", 50_000)).report
    (region,) = report["regions"]
    assert region["coverage"] == pytest.approx(0.4 * region["iterations"] / 400, rel=0.02) != 0.4
    assert "region 2, which stood for 40% of the run" in messages(report)["left_out"]


def test_texts_in_the_trace_are_redacted(made, tmp_path):
    folder = made(iterations=3)
    streams = {
        "io": {"path": "/data/planted.h5", "operation": "read"},
        "marks": {"name": "load /data/planted.h5"},
        "samples": {"module": "/home/planted/libm.so", "python": "step\0/home/planted/model.py\x0012"},
        "spans": {"kind": "compute", "name": "1\0/home/planted/app\x002"},
    }
    for kind, texts in streams.items():
        columns = {name: np.array([1]) for name in ("rank", "lane", "start", "end", "offset", "bytes")}
        columns |= {name: np.array([key], np.uint64) for key, name in enumerate(texts)}
        (path := layout.chunk_file(folder, 1, 0, 0, kind)).parent.mkdir()
        path.write_bytes(parquet.encode_stream(columns, dict(enumerate(texts.values()))))
    (chunk,) = json.loads((folder / "manifest.json").read_text())["chunks"]["1"]
    edit(folder / "manifest.json", chunks={"1": [chunk | {"streams": dict.fromkeys(streams, 1)}]})
    assert all_bytes(shared(folder, tmp_path / "plain.tgz")).count(b"planted") >= 5
    archive = shared(folder, tmp_path / "run.tgz", redact=True)
    assert b"planted" not in all_bytes(archive)
    run = onlinetrace.open(archive)
    assert run.io()["path"].to_pylist() == ["file-1"]
    assert run.samples().select(["function", "file", "module"]).to_pylist() == [
        {"function": "step", "file": "model.py", "module": "libm.so"}
    ]


def test_the_note_of_an_earlier_release_stays(made, tmp_path):
    folder = made(iterations=400, per_chunk=400, jitter=999)
    edit(folder / "report.json", warnings=[{"code": "left_out", "message": "Some words without data."}])
    report = RunFolder(shared(folder, tmp_path / "run.tgz", 20_000)).report
    written = report.warning("left_out").message
    assert written.startswith("Left out to fit 20 kB: ") and written.endswith(". Some words without data.")
    put_in_words(report)
    assert report.warning("left_out").message == written


def test_a_region_without_iterations_is_cut_by_time(made, tmp_path):
    folder = made(iterations=400, per_chunk=400, jitter=999)
    for name in "report.json", "manifest.json":
        fields = json.dumps(json.loads((folder / name).read_text()))
        (folder / name).write_text(fields.replace('"iterations": 400', '"iterations": null'))
    small = onlinetrace.open(shared(folder, tmp_path / "run.tgz", 30_000))
    assert (tmp_path / "run.tgz").stat().st_size > 21_000
    assert f"keeps {small.events().num_rows:,} of its 14,400 calls" in messages(small.report)["left_out"]


def test_sharing_an_archive_again_keeps_its_notes(made, tmp_path):
    first = shared(made(iterations=400, per_chunk=400, jitter=999), tmp_path / "a.tgz", 40_000, redact=True)
    report = onlinetrace.open(shared(first, tmp_path / "b.tgz", 10_000)).report
    assert report["shared"] == {"redacted": True}
    assert messages(report)["left_out"].count("Left out to fit") == 2


def test_a_running_job_stays_as_it_was_shared(made, tmp_path):
    folder = made()
    edit(folder / "report.json", state="running", stale_after=10**9, writer={"space": "", "pid": 1})
    archive = shared(folder, tmp_path / "run.tgz")
    assert onlinetrace.open(archive).report["state"] == "running"
    assert "running for" in jobs.run([jobs.CLI, "watch", archive]).stdout


def test_a_folder_of_archives_stands_for_all_of_them(tmp_path):
    (tmp_path / "runs").mkdir()
    for number, ranks in enumerate((2, 2, 2, 4, 8)):
        folder = shutil.copytree(reading.FOLDERS["one host"], tmp_path / str(number))
        edit(folder / "report.json", ranks=ranks, elapsed=(10 + number / 10) / ranks)
        shared(folder, tmp_path / "runs" / f"{number}.tar.gz")
    assert [run["ranks"] for run in ask("scaling", tmp_path / "runs", "--strong")["runs"]] == [2, 4, 8]
    assert ask("variability", *sorted((tmp_path / "runs").iterdir())[:3])["programs"][0]["min"] == 5


@pytest.mark.parametrize(
    ("output", "budget", "said"),
    [
        ("taken.tgz", "200kB", "nothing is overwritten"),
        ("run.zip", "200kB", "such as run.tar.gz"),
        ("nowhere/run.tgz", "200kB", "Give another --output"),
        ("run.tgz", "200", "needs a unit"),
        ("run.tgz", "1GB", "at most 200 MB"),
    ],
)
def test_a_mistake_writes_nothing(made, tmp_path, output, budget, said):
    (tmp_path / "taken.tgz").write_text("mine")
    assert said in refusal("share", made(), "--output", tmp_path / output, "--budget", budget)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "taken.tgz"]
    assert (tmp_path / "taken.tgz").read_text() == "mine"


def test_a_damaged_trace_is_not_passed_on(made, tmp_path):
    folder = made()
    layout.chunk_file(folder, 1, 0, 0).write_bytes(b"PAR1")
    assert "0-0.parquet is damaged" in refusal("share", folder, "--output", tmp_path / "run.tgz")
