"""Code is named from the file that ran, whatever has its addresses or its path later."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import onlinetrace
from onlinetrace.model.records import Site, StackFrame
from onlinetrace.sources.live import mapped_files
from onlinetrace.sources.live.mapped_files import find_mapped
from onlinetrace.sources.live.mappings import Mappings
from onlinetrace.symbols.module import Module
from onlinetrace.symbols.names import Namer
from tests.support import jobs
from tests.support.running import trace

PROGRAMS = Path(__file__).parent / "programs"
# For each line, it closes its plug-in, opens the one that is named, and prints the address of its function.
LOADER = """
import _ctypes, ctypes, sys, threading
plugin = None
def load(path):
    global plugin
    plugin and _ctypes.dlclose(plugin._handle)
    plugin = ctypes.CDLL(path)
threading.Thread().start()
print(flush=True)
for line in sys.stdin:
    path, by_thread = line.split()
    if by_thread == "True":
        (thread := threading.Thread(target=load, args=[path])).start(), thread.join()
    else:
        load(path)
    print(ctypes.c_void_p.in_dll(plugin, "entry").value, flush=True)
"""


def plugin(folder, name, *flags):
    path = folder / f"{name}.so"
    jobs.run(
        ["cc", "-g", "-O1", "-shared", "-fPIC", f"-DNAME={name}", "-o", path, PROGRAMS / "plugin.c", *flags]
    )
    return path


class Loader:
    def __init__(self, process):
        self.pid, self._process, self.samples = process.pid, process, []
        process.stdout.readline()
        self._mappings = Mappings(process.pid)

    def load(self, path, by_thread=False):
        """Takes a sample in its function."""
        print(path, by_thread, file=self._process.stdin, flush=True)
        address = int(self._process.stdout.readline())
        self.samples.append((address, time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)))
        return address

    def functions(self):
        """Of the samples since the last call."""
        (addresses, times), self.samples = zip(*self.samples, strict=True), []
        keys, offsets = self._mappings.locate(np.array(addresses, np.uint64), np.array(times))
        modules = {key: Module(self._mappings.texts.get(key, "")) for key in set(keys.tolist())}
        return [modules[key].function(modules[key].base + at) for key, at in zip(keys, offsets, strict=True)]


@pytest.fixture
def loader():
    with jobs.start([sys.executable, "-c", LOADER], stdin=subprocess.PIPE) as process:
        yield Loader(process)


@pytest.mark.parametrize("flags", [[], ["-Wl,--section-start=.init=0x5000"]], ids=["plain", "code apart"])
def test_each_sample_goes_to_the_plug_in_of_its_moment(loader, tmp_path, flags):
    names = ["ocean", "ice", "ice", "ocean"] * 25
    paths = {name: plugin(tmp_path, name, *flags) for name in set(names)}
    for _ in range(5):  # the log wraps around
        assert len({loader.load(paths[name]) for name in names}) < 10, "they share addresses"
        assert loader.functions() == names


def test_more_loads_than_the_log_holds_get_no_wrong_name(loader, tmp_path):
    paths, names = {name: plugin(tmp_path, name) for name in ("ocean", "ice")}, ["ocean", "ice"] * 400
    for count in len(names), 2:
        for name in names[:count]:
            loader.load(paths[name])
        found = loader.functions()
        known = [name for name in found if name]
        assert known == names[: len(known)] and min(count, 100) <= len(known) < len(names)


def test_a_swap_by_another_thread_leaves_only_the_samples_around_it_unnamed(loader, tmp_path):
    ocean, ice = plugin(tmp_path, "ocean"), plugin(tmp_path, "ice")
    found = []
    for paths in [ocean], [ocean, ice], [ice]:
        addresses = {loader.load(path, by_thread=True) for path in paths}
        found.append(loader.functions())
        assert len(addresses) == 1
    assert found == [["ocean"], [None, None], ["ice"]]


def test_a_plug_in_that_is_rebuilt_and_opened_again_lends_neither_build_the_others_names(loader, tmp_path):
    loader.load(path := plugin(tmp_path, "ocean"))
    plugin(tmp_path, "ice").replace(path)
    loader.load(path)
    assert loader.functions() == [None, None]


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


def test_a_job_that_swaps_two_plug_ins_spends_half_in_each(tmp_path):
    program = jobs.build(PROGRAMS / "plugins.c", tmp_path)
    report = trace(
        tmp_path, program, 4, 0.25, plugin(tmp_path, "ocean"), plugin(tmp_path, "ice"), ranks=1
    ).report
    shares = {function["name"]: function["share"] for function in report["functions"]}
    assert (shares["ocean"], shares["ice"]) == pytest.approx((0.5, 0.5), abs=0.1)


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
