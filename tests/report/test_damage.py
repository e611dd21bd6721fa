"""A damaged folder gives output or a message, and a bug of ours is never blamed on the folder."""

import gzip
import json
import random
import shutil

import pytest

from onlinetrace.errors import InputError, RunFolderError
from onlinetrace.jobs import row
from onlinetrace.report import contents, summary
from onlinetrace.store import layout
from tests.compatibility.released import RELEASED
from tests.report.pages import HANG, SEGFAULT, invoke
from tests.support.made_run import edit

REMOVED = "removed"
CHANGES = (0, -1, 1e-300, 1e308, 10**30, "", [], {}, None, REMOVED)
CASES = 60  # of each file; all of them would take minutes
# What the real run lacks, so that every section has fields to damage.
MORE = {
    "ending": SEGFAULT,
    "hang": HANG,
    "cores": {
        "given": 4,
        "used": 2,
        "threads": 2,
        "reserved": True,
        "breakdown": {"compute": 0.5, "idle": 0.5},
    },
    "recurring": [{"every": 10, "count": 5, "share": 0.1, "code": "a.c:1"}],
    "predicted": {"time": 9.0, "scaled": 0.1, "at": 1.0, "base": "base", "base_time": 8.0},
    "kernels": [{"name": "gemm", "kind": "kernel", "count": 5, "time": 0.5}],
    "collectives": [{"name": "all_reduce", "library": "nccl", "count": 5, "time": 0.2, "waiting": 0.1}],
    "devices": {
        "devices": [],
        "work": 1.0,
        "in_calls": 0.1,
        "late_ranks": [{"rank": 1, "count": 2, "waiting": 0.1}],
    },
    "steps": {
        "count": 5,
        "phases": [
            {"name": "forward", "count": 5, "time": 1.0, "working": 0.5, "others": 0.4}
            | {"slowest": {"rank": 1, "working": 0.6}}
        ],
    },
}


def fields_in(value, path=()):
    """The path of each field. Of a list, only the first item's."""
    inner = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    for key, field in inner:
        yield (*path, key)
        yield from fields_in(field, (*path, key))


def changed(text, path, change):
    parent = document = json.loads(text)
    for key in path[:-1]:
        parent = parent[key]
    if change is REMOVED:
        del parent[path[-1]]
    else:
        parent[path[-1]] = change
    return json.dumps(document)


def unpacked_run(folder):
    shutil.copytree(RELEASED / "00eda40" / "run", folder)
    for packed in folder.glob("*.json.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    return folder


def read_in_every_way(folder):
    """Whether `report` showed it. Only an InputError may stop that, and nothing may stop `jobs`."""
    invoke("jobs", folder, "--parquet", folder.with_name("jobs.parquet"))
    invoke("jobs", folder, "--json")
    try:
        invoke("report", folder)
        invoke("report", folder, "--all")
        invoke("report", folder, "--json", "--html", folder.with_name("page.html"))
    except InputError:
        return False
    return True


@pytest.mark.parametrize(
    ("name", "more"),
    [(layout.REPORT, {}), (layout.REPORT, MORE), (layout.DETAIL, {})],
    ids=["real", "more", "detail"],
)
def test_any_field_may_be_senseless(tmp_path, name, more):
    folder = unpacked_run(tmp_path / "run")
    edit(folder / name, **more)
    assert read_in_every_way(folder)
    text = (folder / name).read_text()
    cases = [(path, change) for path in fields_in(more or json.loads(text)) for change in CHANGES]
    shown = set()
    for path, change in random.Random(1).sample(cases, CASES):
        print("Changing", path, "to", change)
        (folder / name).write_text(changed(text, path, change))
        shown.add(read_in_every_way(folder))
    assert shown == {True, False}


@pytest.mark.parametrize(
    ("name", "path"),
    [
        (layout.REPORT, ("elapsed",)),
        (layout.REPORT, ("openmp", "thread_time")),
        (layout.REPORT, ("devices", "work")),
        (layout.REPORT, ("collectives", 0, "time")),
        (layout.REPORT, ("steps", "count")),
        (layout.DETAIL, ("samples", "time")),
        (layout.DETAIL, ("windows", 0, "iteration_time")),
    ],
)
def test_a_whole_may_be_zero(tmp_path, name, path):
    folder = unpacked_run(tmp_path / "run")
    edit(folder / layout.REPORT, **MORE)
    (folder / name).write_text(changed((folder / name).read_text(), path, 0))
    assert read_in_every_way(folder)


@pytest.mark.parametrize(
    ("name", "path", "field"),
    [
        (layout.REPORT, ("clusters", 1, "share"), r"clusters\[1\]\.share"),
        (layout.DETAIL, ("windows", 2, "compute"), r"windows\[2\]\.compute"),
    ],
)
def test_the_message_names_the_file_and_the_field(made, name, path, field):
    (made / name).write_text(changed((made / name).read_text(), path, "much"))
    with pytest.raises(RunFolderError, match=f"{name} is damaged: .*{field}"):
        invoke("report", made, "--html", made / "page.html")


@pytest.mark.parametrize(
    ("module", "function", "words"),
    [
        (summary, "state_line", ["report", "--all"]),
        (contents, "shown_paths", ["report", "--html", "page.html"]),
        (row, "_core_seconds", ["jobs"]),
    ],
)
def test_a_bug_of_ours_is_not_blamed_on_the_folder(made, monkeypatch, module, function, words):
    monkeypatch.chdir(made)
    monkeypatch.setattr(module, function, lambda report: {}["ours"])
    with pytest.raises(KeyError, match="ours"):
        invoke(*words, made)
