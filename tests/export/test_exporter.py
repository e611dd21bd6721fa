import errno
import json
import os
import re
import shutil
import signal
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import onlinetrace
from onlinetrace.cli.main import main
from onlinetrace.errors import InputError
from onlinetrace.export.formats import FORMATS
from onlinetrace.store import layout, spill
from tests.support import made_run
from tests.support.exports import print_otf2, read_paraver, read_perfetto
from tests.support.jobs import CLI, bytes_under, run
from tests.support.made_run import CALLS, make_run


def calls_in(stem, format):
    if format == "paraver":
        return Counter(call[1] for call in read_paraver(stem).calls)
    if format == "otf2":
        return Counter({name: n for name, n in print_otf2(stem).entered.items() if name.startswith("MPI_")})
    return Counter(s.name for s in read_perfetto(stem).slices if s.source)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    kinds = ("representative", "representative", "final")
    return make_run(tmp_path_factory.mktemp("long"), iterations=90, per_chunk=30, kinds=kinds, jitter=900)


@pytest.mark.parametrize("format", FORMATS)
def test_a_budget_holds_as_many_whole_iterations_as_fit(long, export, format):
    output = export(long, format, "--region", "1", "--budget", "60 KB")
    calls = calls_in(output / "region-1", format)
    iterations = calls["MPI_Send"] // 4
    assert calls == {step.call: 4 * iterations for step in CALLS}
    assert 60_000 * iterations / (iterations + 1) < bytes_under(output) <= 60_000


@pytest.mark.parametrize("format", FORMATS)
def test_a_budget_is_shared_by_coverage(long, export, format):
    output = export(long, format, "--budget", "100kB")
    sends = [calls_in(output / f"region-{id}", format)["MPI_Send"] for id in (1, 2, 3)]
    assert sends[0] > sends[1] > sends[2] > 0
    assert bytes_under(output) <= 100_000
    assert "MPI_Allreduce" in (output / "onlinetrace-report.txt").read_text()


def test_a_final_region_keeps_its_end(long, export):
    slices = read_perfetto(export(long, "perfetto", "--region", "3", "--budget", "20kB") / "region-3").slices
    assert min(s.start for s in slices) > 3.08e9
    assert max(s.end for s in slices) == pytest.approx(3.09e9, abs=1000)


def test_an_outlier_keeps_its_slow_iteration(tmp_path, export, monkeypatch):
    def with_a_slow_iteration(*arguments, rows=made_run._rows):
        made = rows(*arguments)
        made["start"] += 10**7 * (made["iteration"] >= 20)
        made["since"] += 10**7 * (made["iteration"] > 20)
        return made

    monkeypatch.setattr(made_run, "_rows", with_a_slow_iteration)
    folder = make_run(tmp_path, iterations=30, kinds=("outlier",))
    slices = read_perfetto(export(folder, "perfetto", "--budget", "15kB") / "region-1").slices
    assert max(s.end - s.start for s in slices) == 10_500_000
    assert len(slices) < 5 * 4 * 11


def test_a_region_without_iterations_is_cut_by_time(tmp_path, export, monkeypatch):
    def unnumbered(*arguments, rows=made_run._rows):
        made = rows(*arguments)
        return made | {"iteration": 0 * made["iteration"] - 1}

    monkeypatch.setattr(made_run, "_rows", unnumbered)
    output = export(make_run(tmp_path, iterations=30, jitter=900), "otf2", "--budget", "30kB")
    kinds = print_otf2(output / "region-1").kinds
    assert kinds["MPI_ISEND"] + kinds["MPI_SEND"] == kinds["MPI_IRECV"] + kinds["MPI_RECV"] > 0
    assert kinds["MPI_COLLECTIVE_END"] % 2 == 0
    assert 29_000 < bytes_under(output) <= 30_000
    monkeypatch.setattr(spill, "BATCH", 300)
    assert contents(export(tmp_path, "otf2", "--budget", "30kB")) == contents(output)


def test_paraver_is_compressed_only_when_a_behaviour_would_be_lost(long, export):
    assert len(list(export(long, "paraver", "--budget", "40kB").glob("*.prv"))) == 3
    output = export(long, "paraver", "--budget", "16kB")
    assert "compressed to fit" in export.printed
    assert all(read_paraver(output / f"region-{id}").calls for id in (1, 2))
    output = export(long, "paraver", "--budget", "16kB", "--no-compress")
    assert [path.name for path in output.glob("*.prv")] == ["region-1.prv"]
    assert "Region 2 (behaviour 2) is left out" in export.printed


def test_a_budget_that_is_too_small_names_one_that_works(ring, export):
    with pytest.raises(InputError, match="holds no whole iteration") as refusal:
        export(ring, "otf2", "--budget", "1kB")
    assert print_otf2(
        export(ring, "otf2", "--budget", re.search(r"\d+kB", str(refusal.value))[0]) / "region-1"
    )


def contents(folder):
    """An OTF2 archive's anchor has a random id."""
    return [path.read_bytes() for path in sorted(folder.rglob("*.*")) if path.suffix != ".otf2"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("options", [[], ["--ranks", "1-2", "--budget", "19kB"]])
def test_batches_do_not_show_in_the_result(tmp_path, export, monkeypatch, format, options):
    folder = make_run(tmp_path, iterations=20 if options else 4, per_chunk=10, kinds=("final",))
    whole = contents(export(folder, format, *options))
    monkeypatch.setattr(spill, "BATCH", 43 if options else 7)
    assert contents(export(folder, format, *options)) == whole != []


@pytest.mark.parametrize("format", FORMATS)
def test_a_longer_trace_takes_no_more_memory(tmp_path, export, monkeypatch, format):
    """Each trace is one file, of one rank that sends itself messages."""
    monkeypatch.setattr(spill, "BATCH", 2000)
    monkeypatch.setattr(made_run, "STEPS", made_run.STEPS[:5])

    def peak(name, iterations):
        folder = make_run(tmp_path / name, ranks=1, iterations=iterations, per_chunk=iterations)
        tracemalloc.start()
        try:
            export(folder, format)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak("imports", 1)
    assert peak("long", 4000) < 1.5 * peak("short", 1000)


def test_a_lack_of_memory_or_temporary_room_is_one_line(ring, tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def too_large(*_):
        return np.empty(1 << 60, np.uint8)

    monkeypatch.setattr(spill, "BATCH", 50)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(
        sys, "argv", ["", "export", str(ring), "--format", "paraver", "--output", str(tmp_path)]
    )
    for failure, fix in ((full, "Set TMPDIR"), (too_large, "Out of memory. Raise")):
        monkeypatch.setattr(os, "posix_fallocate", failure)
        with pytest.raises(SystemExit, match="2"):
            main()
        [line] = capsys.readouterr().err.splitlines()
        assert fix in line
        assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("format", FORMATS)
def test_odd_names_break_no_export(tmp_path, export, format):
    folder = make_run(tmp_path, source='<img src=x onerror=alert(1)> "it\'s": é%s\n\nEVENT_TYPE\udcff.c')
    assert "EVENT_TYPE?.c" in str(onlinetrace.open(folder).sites().to_pylist())
    stem = export(folder, format) / "region-1"
    assert calls_in(stem, format).total() == 24 * len(CALLS)
    text = {
        "paraver": lambda: read_paraver(stem).labels[90000001][6],
        "otf2": lambda: print_otf2(stem).definitions,
        "perfetto": lambda: read_perfetto(stem).slices[0].name,
    }[format]()
    assert '<img src=x onerror=alert(1)> "it\'s": é%s\\n' in text


@pytest.mark.parametrize("format", FORMATS)
def test_folders_whose_names_are_not_utf_8(ring, tmp_path, format):
    home = tmp_path / "caf\udce9"
    shutil.copytree(ring, home / "run")
    run([CLI, "export", home / "run", "--format", format, "--output", home / "out"])
    assert calls_in(home.rename(tmp_path / "plain") / "out" / "region-1", format).total() == 24 * len(CALLS)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--region", "9"], "no region 9. Its regions are: 1"),
        (["--ranks", "7-9"], "region 1 has 0-3"),
        (["--ranks", "3-1"], "not a list of ranks"),
        (["--budget", "200"], "needs a unit"),
        (["--compress"], "Leave out --compress"),
    ],
)
def test_bad_options_name_their_cause(ring, export, options, cause):
    with pytest.raises(InputError, match=cause):
        export(ring, "otf2", *options)


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tmp_path):
    folder = make_run(tmp_path / "run", kinds=("representative", "final"))
    command = [CLI, "export", folder, "--format", "Paraver", "--output"]
    for mine in (tmp_path / name for name in ("region-2.prv", "region-1.pcf", "onlinetrace-report.txt")):
        mine.write_text("mine")
        refused = run([*command, tmp_path], check=False)
        assert (refused.returncode, f"{mine} exists already" in refused.stderr) == (2, True)
        assert mine.read_text() == "mine" and {*tmp_path.iterdir()} == {folder, mine}
        mine.unlink()

    chunk = layout.chunk_file(folder, 2, 0, 0)
    chunk.write_bytes(chunk.read_bytes()[:-50])
    failed = run([*command, tmp_path / "out"], check=False)
    assert (failed.returncode, f"{chunk} is damaged" in failed.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_part_of_the_main_behaviour_comes_before_whole_iterations_of_another(tmp_path, export):
    small = make_run(tmp_path / "small", kinds=("representative",) * 2, iterations=1)
    large = make_run(tmp_path / "large", kinds=("representative",) * 2, iterations=300, per_chunk=300)
    for path in layout.chunk_files(large, 1, 0):  # region 1 becomes one long iteration
        table = pq.read_table(path)
        column = table.schema.get_field_index("iteration")
        pq.write_table(
            table.set_column(column, "iteration", pc.multiply(table["iteration"], pa.scalar(0, pa.int32()))),
            layout.region_folder(small, 1) / path.name,
        )
    output = export(small, "perfetto", "--budget", "30kB")
    assert calls_in(output / "region-1", "perfetto") and bytes_under(output) <= 30_000
    assert "Region 1 holds less than one iteration" in export.printed


@pytest.mark.parametrize("options", [[], ["--ranks", "0"]])
@pytest.mark.parametrize("damaged", ["0-16000000", "16000000", "0-3,0-3"])
@pytest.mark.parametrize("field", ['"rank_list": "0-3"', '"ranks": "0-1"'])
def test_a_damaged_list_of_ranks_is_refused_before_it_is_expanded(tmp_path, export, field, damaged, options):
    folder = make_run(tmp_path)
    export(folder, "perfetto")  # its imports are not counted
    for path in folder / "report.json", folder / "manifest.json":
        fields = json.dumps(json.loads(path.read_text()))
        path.write_text(fields.replace(field, re.sub(r"0-\d", damaged, field)))
    tracemalloc.start()
    try:
        with pytest.raises(onlinetrace.RunFolderError, match="a list of ranks does not fit"):
            export(folder, "paraver", *options)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
