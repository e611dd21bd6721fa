"""Code is named from the file that ran, whatever has its addresses or its path later."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

import onlinetrace
from onlinetrace.model.records import Site, StackFrame
from onlinetrace.sources.live import mapped_files
from onlinetrace.sources.live.mapped_files import find_mapped
from onlinetrace.symbols.names import Namer
from tests.support import jobs
from tests.support.running import trace

PROGRAMS = Path(__file__).parent / "programs"
# For each line, it opens the plug-in that is named.
LOADER = """
import ctypes, sys
for line in sys.stdin:
    print(ctypes.CDLL(line.strip()), flush=True)
"""


def plugin(folder, name, *flags):
    path = folder / f"{name}.so"
    jobs.run(
        ["cc", "-g", "-O1", "-shared", "-fPIC", f"-DNAME={name}", "-o", path, PROGRAMS / "plugin.c", *flags]
    )
    return path


class Loader:
    def __init__(self, process):
        self.pid, self._process = process.pid, process

    def load(self, path):
        print(path, file=self._process.stdin, flush=True)
        self._process.stdout.readline()


@pytest.fixture
def loader():
    with jobs.start([sys.executable, "-c", LOADER], stdin=subprocess.PIPE) as process:
        yield Loader(process)


@pytest.mark.parametrize("numbers_differ", [False, True], ids=["ext4", "overlayfs"])
def test_a_library_is_named_only_while_its_file_can_be_had(loader, tmp_path, monkeypatch, numbers_differ):
    if numbers_differ:
        monkeypatch.setattr(mapped_files, "_inode_by_status", lambda file: b"")
    early, late = (Namer(lambda paths: find_mapped([loader.pid], paths)) for _ in range(2))
    loader.load(path := plugin(tmp_path, "ocean"))
    address = int(jobs.run(["nm", path]).stdout.partition(" t ocean")[0].split()[-1], 16)
    opened = early.module(str(path))
    plugin(tmp_path, "ice").replace(path)
    assert opened.frames(address) == [("ocean", str(PROGRAMS / "plugin.c"), 3)]
    assert late.module(f"{path} (deleted)").frames(address) == [(None, None, None)]
    assert late.module(str(path)).build_id is None


def test_another_hosts_file_of_the_same_path_is_not_used(loader, tmp_path):
    loader.load(theirs := plugin(tmp_path, "ocean"))
    ((fingerprint, _),) = find_mapped([loader.pid], [str(theirs)]).values()
    namer = Namer(lambda paths: {path: (fingerprint, path) for path in paths})
    assert (
        namer.module(str(plugin(tmp_path, "ice"))).symbol_count == 0 < namer.module(str(theirs)).symbol_count
    )


def test_a_script_that_is_edited_during_the_job_keeps_its_lines_and_gets_no_new_names(tmp_path):
    kept, edited = tmp_path / "kept.py", tmp_path / "edited.py"
    kept.write_text("def solve():\n    pass\n")
    namer, started = Namer(lambda paths: {}), time.time_ns()
    while not edited.exists() or edited.stat().st_ctime_ns <= started:  # files' clock is coarse
        edited.write_text("def never_ran():\n    pass\n")
    sites = [Site(n, "MPI_Send", (StackFrame(str(path), 2),), True) for n, path in enumerate([kept, edited])]
    names = [(name.code, name.function) for name in namer.name(sites).values()]
    assert names == [("kept.py:2", "solve"), ("edited.py:2", None)]


@pytest.mark.parametrize("flags", [[], ["-Wl,--section-start=.init=0x5000"]], ids=["plain", "code apart"])
def test_a_job_that_swaps_two_plug_ins_spends_half_in_each(tmp_path, flags):
    program, plugins = (
        jobs.build(PROGRAMS / "plugins.c", tmp_path),
        [plugin(tmp_path, name, *flags) for name in ("ocean", "ice")],
    )
    report = trace(tmp_path, program, 100, 0.01, *plugins, ranks=1).report
    shares = {(function["name"], function["module"]): function["share"] for function in report["functions"]}
    assert (shares["ocean", "ocean.so"], shares["ice", "ice.so"]) == pytest.approx((0.5, 0.5), abs=0.1)
    assert not {("ocean", "ice.so"), ("ice", "ocean.so")} & shares.keys()


def test_a_plug_in_that_is_rebuilt_and_opened_again_lends_neither_build_the_others_names(tmp_path):
    script = """
import _ctypes, ctypes, os, time
from mpi4py import MPI
for name in "ocean", "ice":
    os.replace(f"{name}.so", "plugin.so")
    plugin, end = ctypes.CDLL("./plugin.so"), time.process_time() + 0.2
    step = ctypes.CFUNCTYPE(None)(ctypes.c_void_p.in_dll(plugin, "entry").value)
    while time.process_time() < end:
        step()
    _ctypes.dlclose(plugin._handle)
"""
    plugin(tmp_path, "ocean"), plugin(tmp_path, "ice")
    stacks = (
        onlinetrace.open(trace(tmp_path, sys.executable, "-c", script, ranks=1).folder).stacks().to_pandas()
    )
    times = stacks.groupby("function")["time"].sum()
    assert times["[plugin.so (replaced)]"] > 0.25e9 and not {"ocean", "ice"} & set(times.index)


@pytest.mark.parametrize("step", [0, 50])
def test_a_program_that_is_rebuilt_as_it_runs_keeps_its_own_names(tmp_path, step):
    later = jobs.build(PROGRAMS / "rebuilt.c", tmp_path, "-DEDITED").rename(tmp_path / "later")
    program = jobs.build(PROGRAMS / "rebuilt.c", tmp_path)
    run = onlinetrace.open(trace(tmp_path, program, later, program, step, ranks=1).folder)
    assert not later.exists()
    assert [run.report["functions"][0][field] for field in ("name", "module")] == ["solve", "rebuilt"]
    assert {(site["module"], Path(site["file"]).name) for site in run.sites().to_pylist()} == {
        ("rebuilt", "rebuilt.c")
    }
