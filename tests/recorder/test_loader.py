"""The recorder changes nothing that a program finds through the loader, and waits for none of the loader's locks."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import record
from tests.support.mpis import MPIS

MPICH = MPIS["debian-mpich"]


@pytest.mark.parametrize(
    ("linked", "opened"),
    [([], []), (["-lgomp"], []), (["-lmpich"], []), ([], ["libgomp.so.1", "libmpich.so.12"])],
    ids=["nothing", "openmp", "mpi", "opened privately"],
)
def test_a_program_finds_only_the_functions_that_it_has(linked, opened, tmp_path):
    program = tmp_path / "looks_for"
    jobs.run(
        [jobs.need("cc"), "-o", program, PROGRAMS / "looks_for.c", "-Wl,--no-as-needed", *linked, "-ldl"]
    )
    alone = jobs.run([program, *opened]).stdout
    assert ("GOMP_parallel 1 1" in alone, "MPI_Init 1 1" in alone) == (
        "-lgomp" in linked,
        "-lmpich" in linked,
    )
    assert record([], program, *opened).result.stdout == alone


def test_a_call_does_not_wait_for_the_list_of_libraries(tmp_path):
    program = MPICH.build(PROGRAMS / "holds_loader.c", tmp_path, "-fopenmp", "-Wl,-z,now")
    agent = record(MPICH.launcher(1), program, timeout=30)
    assert agent.result.stdout == "called\n"
    [site] = [site for site in agent.ranks[0].memory.sites() if site.call == "MPI_Send"]
    assert Path(site.stack[0].module) == program


def library(folder, name, source, *flags):
    (folder / f"{name}.c").write_text(source)
    jobs.run(
        ["gcc", "-w", "-fopenmp", "-shared", "-fPIC", "-o", f"{name}.so", f"{name}.c", *flags], cwd=folder
    )
    return folder / f"{name}.so"


@pytest.fixture
def second_runtime(tmp_path):
    """A copy of GCC's under another name, as wheels bring them."""
    original = Path(jobs.run([jobs.need("gcc"), "-print-file-name=libgomp.so.1"]).stdout.strip())
    (tmp_path / "libgomp.so.2").write_bytes(
        original.read_bytes().replace(b"libgomp.so.1\0", b"libgomp.so.2\0")
    )
    return [tmp_path / "libgomp.so.2", f"-Wl,--as-needed,-rpath,{tmp_path}"]


@pytest.mark.parametrize("runtimes", [1, 2])
def test_a_worker_does_not_wait_for_the_loader_that_waits_for_it(runtimes, second_runtime, tmp_path):
    """A constructor runs a region, in which a worker is the first to enter another library."""
    enter = (
        'void enter(void) { _Pragma("omp barrier") __asm__(""); }'
        if runtimes == 2
        else 'void enter(void) { _Pragma("omp taskwait") __asm__(""); }'
    )
    inner = library(tmp_path, "inner", enter, *second_runtime * (runtimes - 1))
    run = "__attribute__((constructor)) static void run(void)"
    run += '{ _Pragma("omp parallel num_threads(2)") if (omp_get_thread_num()) enter(); }'
    script = f"import ctypes; ctypes.CDLL({str(library(tmp_path, 'outer', run, inner))!r}); print('loaded')"
    assert record([], sys.executable, "-c", script, timeout=30).result.stdout == "loaded\n"


SUMS_THREADS = """int sum(void) { int sum = 0;
    _Pragma("omp parallel num_threads(3) reduction(+ : sum)") sum += omp_get_thread_num();
    return sum; }"""
OPENS = """#include <dlfcn.h>
int main(int count, char **names) { void *opened[9];
    for (int i = 1; i < count; i++) opened[i] = dlopen(names[i] + 1, RTLD_LAZY | (*names[i] == '+' ? RTLD_GLOBAL : 0));
    for (int i = 1; i < count; i++) printf("%d", ((int (*)(void))dlsym(opened[i], "sum"))()); }"""


@pytest.mark.parametrize("order", ["-first -second", "+first -second", "-second +first", "-first +second"])
def test_all_of_a_librarys_openmp_reaches_one_runtime(order, second_runtime, tmp_path):
    """A thread that asks another runtime than its region's for its number is told 0. `+` opens globally."""
    library(tmp_path, "first", SUMS_THREADS)
    library(tmp_path, "second", SUMS_THREADS, *second_runtime)
    (tmp_path / "opens.c").write_text(OPENS)
    jobs.run(["gcc", "-w", "-o", "opens", "opens.c", "-ldl"], cwd=tmp_path)
    names = [f"{word[0]}{tmp_path}/{word[1:]}.so" for word in order.split()]
    assert record([], tmp_path / "opens", *names).result.stdout == "33"


def test_a_plugin_that_is_written_anew_under_its_old_name_is_new(tmp_path):
    for name, doubles in ("large", 200_000), ("small", 100):
        MPICH.build(PROGRAMS / "plugin.c", tmp_path, "-shared", "-fPIC", f"-DDOUBLES={doubles}").rename(
            tmp_path / name
        )
    shutil.copy(tmp_path / "large", tmp_path / "kernel.so")
    (tmp_path / "host.c").write_text(
        """#include <dlfcn.h>
        int main(void) { MPI_Init(0, 0);
            for (int i = 0; i < 2; i++) { void *plugin = dlopen("./kernel.so", RTLD_NOW);
                ((double (*)(void))dlsym(plugin, "step"))();
                dlclose(plugin);
                system("cat small > kernel.so"); }
            return MPI_Finalize(); }"""
    )
    program = MPICH.build(tmp_path / "host.c", tmp_path, "-w", "-ldl")
    rank = record(MPICH.launcher(1), program, cwd=tmp_path).ranks[0]
    sites = rank.memory.sites()
    assert [Path(sites[site].stack[1].module) for site in rank.events("MPI_Send")["site"]] == [program] * 2
