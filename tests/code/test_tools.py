"""Being OpenMP's, NVTX's and Kokkos's tool changes nothing that the program does."""

from pathlib import Path

import pytest

import onlinetrace
from tests.code.sources import PROGRAMS, nvtx_flag
from tests.support import jobs
from tests.support.mpis import MPIS
from tests.support.running import trace

KOKKOS = Path("/usr/include/trilinos")


def counts(report):
    return {mark["name"]: mark["count"] for mark in report["marks"]}


def test_a_leak_checker_finds_nothing(tmp_path):
    program = tmp_path / "sanitized"
    flags = ["-g", "-fopenmp", "-fsanitize=address", nvtx_flag()]
    jobs.run([jobs.need("gcc"), *flags, "-o", program, PROGRAMS / "sanitized.c"])
    job = jobs.run([jobs.RUN, "--output", tmp_path / "run", program])
    assert job.stdout == "499500\n" and "Sanitizer" not in job.stderr
    assert counts(onlinetrace.open(tmp_path / "run").report) == {"sum": 1}


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_program_that_leaks_ends_as_it_does_untraced(tmp_path, compiler, sanitizer):
    program = tmp_path / "leaky"
    flags = ["-g", "-fopenmp", f"-fsanitize={sanitizer}"]
    jobs.run([jobs.need(compiler), *flags, "-o", program, PROGRAMS / "leaky.c"])
    plain = jobs.run([program], check=False)
    traced = jobs.run([jobs.RUN, "--output", tmp_path / "run", program], check=False)
    assert (traced.returncode, traced.stdout) == (plain.returncode, plain.stdout)
    assert "500 byte(s) leaked in 5 allocation(s)" in traced.stderr


@pytest.mark.parametrize(
    ("flags", "printed", "marks"),
    [([], "0 fences, 0 regions\n", {"step": 100}), (["-DOWN_PROFILER"], " 100 regions\n", {})],
    ids=["no fences", "its own profiler"],
)
def test_kokkos_does_what_it_does_untraced(tmp_path, flags, printed, marks):
    if not (KOKKOS / "Kokkos_Core.hpp").exists():
        jobs.lacking("Debian's libtrilinos-kokkos-dev")
    flags = [*flags, "-O0", "-g0", "-w", f"-I{KOKKOS}", "-ltrilinos_kokkoscore"]
    program = MPIS["debian-openmpi"].build(PROGRAMS / "kokkos.cc", tmp_path, *flags)
    traced = trace(tmp_path, program, ranks=1)
    assert traced.printed == jobs.run([*jobs.mpirun(1), program]).stdout and traced.printed.endswith(printed)
    assert counts(traced.report) == marks


def test_a_tool_that_is_linked_in_keeps_its_functions(tmp_path):
    (tmp_path / "tool.c").write_text(
        "int puts(); void kokkosp_push_profile_region(char *name) { puts(name); }"
    )
    (tmp_path / "app.c").write_text(
        "#include <mpi.h>\nvoid kokkosp_push_profile_region(), kokkosp_pop_profile_region() __attribute__((weak));\n"
        "int main() { MPI_Init(0, 0);\n"
        'kokkosp_push_profile_region(kokkosp_pop_profile_region ? "ours" : "theirs"); return MPI_Finalize(); }'
    )
    tool = jobs.build(tmp_path / "tool.c", tmp_path, "-w", "-shared", "-fPIC")
    program = jobs.build(tmp_path / "app.c", tmp_path, tool, "-Wl,-z,now")
    assert trace(tmp_path, program, ranks=1).printed == "theirs\n"
