import codecs
import gzip

import numpy as np
import pytest
from pytest import approx

from onlinetrace import InputError
from onlinetrace.sources.imports import files
from tests.imports.made import MS, imported, ring, save_paraver
from tests.support import jobs
from tests.support.running import ask, refusal

UNEVEN = ring([[10 * MS, 30 * MS]] * 40)


def totals(run):
    return {
        name: (call["count"], call["bytes_sent"], round(call["time"], 9))
        for name, call in run.report["calls"].items()
    }


def test_the_command(tmp_path):
    said = jobs.run([jobs.CLI, "import", save_paraver(tmp_path, UNEVEN), "--output", tmp_path / "run"]).stdout
    assert "About 33% of the run can be saved: rank 1 computes longer" in said
    report = ask("report", tmp_path / "run")
    assert (report["source"], report["job"]["command"]) == (
        {"format": "paraver", "files": ["ocean.prv"]},
        ["ocean"],
    )
    assert [region["kind"] for region in report["regions"]] == ["full"]
    assert report["efficiency"]["load_balance"] == approx(2 / 3)
    assert report["metrics"] == ["instructions", "ipc"]
    assert [(each["mean_duration"], each["ipc"]) for each in report["clusters"][:2]] == [
        approx((0.03, 2)),
        approx((0.01, 2)),
    ]
    assert ask("predict", tmp_path / "run", "--balanced")["speedup"] == approx(1.5, rel=0.01)
    assert ".onlinetrace-" not in (tmp_path / "run" / "report.html").read_text()
    assert "is not empty" in refusal("import", tmp_path / "ocean.prv", "--output", tmp_path / "run")


def test_sites_are_named(tmp_path):
    sites = imported(tmp_path, save_paraver(tmp_path, UNEVEN)).sites().to_pylist()
    assert {(site["call"], site["code"], site["function"]) for site in sites if site["file"]} == {
        ("MPI_Send", "solver.F90:41", "solver::exchange"),
        ("MPI_Allreduce", "solver.F90:57", "solver::exchange"),
    }


@pytest.mark.parametrize("seed", range(12))
def test_totals_are_exact_however_the_file_is_cut_into_blocks(seed, tmp_path, monkeypatch):
    random = np.random.default_rng(seed)
    works = random.integers(1, 5 * MS, (random.integers(1, 30), random.integers(1, 6)))
    monkeypatch.setattr(files, "BLOCK_BYTES", int(random.integers(40, 3000)))
    run = imported(tmp_path, save_paraver(tmp_path, ring(works.tolist())))
    assert {name: own[:2] for name, own in totals(run).items()} == {
        "MPI_Send": (works.size, 4096 * works.size),
        "MPI_Recv": (works.size, 0),
        "MPI_Allreduce": (works.size, 8 * works.size),
    }
    assert run.report["compute_time"] == approx(works.sum() / 1e9, rel=1e-9)
    messages = run.messages().to_pandas()
    assert len(messages) == works.size and not messages["crosses_edge"].any()
    assert (messages["receiver"] == (messages["sender"] + 1) % works.shape[1]).all()
    counted = run.bursts().to_pandas().query("end - start >= 20_000")
    assert (counted["counter_instructions"] == 2 * (counted["end"] - counted["start"])).all()


@pytest.mark.parametrize("steps", [500, 600, 700])
def test_a_trace_that_does_not_fit_gets_regions(tmp_path, steps):
    random = np.random.default_rng(0)
    works = np.repeat([[5, 5], [2, 8], [5, 5]], steps, axis=0) * random.normal(MS, 5000, (3 * steps, 2))
    run = imported(tmp_path, save_paraver(tmp_path, ring(works.astype(int).tolist())), budget="40kB")
    report = run.report
    assert [stage["behaviour"] for stage in report["stages"]] == [1, 2, 1]
    ends = [stage["end"] for stage in report["stages"]]
    assert ends == pytest.approx([steps * 0.005, steps * 0.013, steps * 0.018], abs=0.2)
    assert [region["error"] < 0.01 for region in report["regions"]] == [True, True]
    assert report["calls"]["MPI_Send"]["count"] == 6 * steps and report["trace_bytes"] <= 40_000


def test_a_few_long_iterations_are_a_stage(tmp_path):
    report = imported(tmp_path, save_paraver(tmp_path, ring([[900 * MS, 700 * MS]] * 8))).report
    assert len(report["stages"]) == 1


SAVED = {
    "gzip": gzip.compress(UNEVEN.encode()),
    "windows": codecs.BOM_UTF8 + UNEVEN.replace("\n", "\r\n").encode(),
    "empty lines": UNEVEN.replace("\n1:", " \n\n# a note\n1:"),
    "no last line end": UNEVEN.rstrip(),
}


@pytest.mark.parametrize("form", SAVED)
def test_as_it_is_saved(form, tmp_path):
    clean = totals(imported(tmp_path, save_paraver(tmp_path, UNEVEN)))
    assert totals(imported(tmp_path, save_paraver(tmp_path, SAVED[form]))) == clean


def test_without_names(tmp_path):
    (tmp_path / "alone.prv").write_text(UNEVEN)
    report = imported(tmp_path, tmp_path / "alone.prv").report
    assert report["calls"]["MPI_Allreduce"]["count"] == 80 and "no_names" in str(report["warnings"])


def test_threads(tmp_path):
    """10 ms of serial work, then a region of 10 and 30 ms."""
    lines = [f"#Paraver (01/02/2026 at 10:00):{800 * MS}_ns:1(2):1:1(2:1)"]
    for start in range(0, 800 * MS, 40 * MS):
        fork, stop, join = (start + offset * MS for offset in (10, 20, 40))
        lines += [
            f"1:1:1:1:1:{start}:{fork}:1",
            f"2:1:1:1:1:{fork}:60000001:3:60000018:3",
            f"1:1:1:1:1:{fork}:{stop}:1",
        ]
        lines += [f"1:2:1:1:2:{fork}:{join}:1", f"1:1:1:1:1:{stop}:{join}:5", f"2:1:1:1:1:{join}:60000001:0"]
    path = save_paraver(tmp_path, "\n".join(lines))
    path.with_suffix(".pcf").write_text("EVENT_TYPE\n0 60000018 Function\nVALUES\n3 smooth._omp_fn.1\n")
    run = imported(tmp_path, path)
    factors = {"parallel": 0.625, "serialisation": 5 / 6, "load_balance": 0.75, "scheduling": 1}
    assert run.report["efficiency"]["openmp"] == approx(factors)
    assert run.report["verdict"]["losses"][0]["place"] == "smooth._omp_fn.1" and len(run.spans()) == 40


LINES = UNEVEN.splitlines(keepends=True)
BAD = {
    "is empty": "",
    "does not begin as a trace": "time,rank\n",
    "line 1: this is not Paraver's header": "#Paraver (today)\n",
    "is cut: its records stop at": "".join(LINES[:300]),
    "line 301: it is no whole record": "".join(LINES[:300]) + "2:1:1",
    "line 3: it has a field that is no number": UNEVEN.replace("1:1:1:1:1:0:", "1:1:1:1:1:O:", 1),
    "line 3: it names a task": UNEVEN.replace("1:1:1:1:1:0:", "1:1:1:9:1:0:", 1),
    "cut or damaged after": gzip.compress(UNEVEN.encode())[:-500],
    "has no thread that runs or calls MPI": LINES[0] + "2:1:1:1:1:0:7:1\n",
    "Give a trace of 1 to": "#Paraver (x):9_ns:1:1:1(999999999:1)\n",
    "lasts over 78 hours": "#Paraver (x):9999999999999999_ns:1:1:1(1:1)\n",
    "over 16 MB long": LINES[0] + "1" * 20_000_000,
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_file_is_refused_with_its_place(fault, tmp_path):
    with pytest.raises(InputError, match=fault):
        imported(tmp_path, save_paraver(tmp_path, BAD[fault]))
    assert {path.name for path in tmp_path.iterdir()} == {"ocean.prv", "ocean.pcf"}
