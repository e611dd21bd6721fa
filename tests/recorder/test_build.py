"""The table of calls against a real header, and what the built library shows to the loader."""

import ctypes
import re
import sys

import pytest

from launcher.recorder.generate import aliases, functions
from onlinetrace.sources.live.library import recorder_path
from tests.recorder.checks import PROGRAMS
from tests.support import jobs
from tests.support.mock_agent import MockAgent
from tests.support.mpis import PYPI

pytestmark = pytest.mark.plain_build

CROSS = "aarch64-linux-gnu-gcc"

# What the header must declare for each kind of parameter that the recorder reads.
DECLARED = {
    "count|recvcount": r"(int|MPI_Count) (\w*count)",
    "widecount": r"MPI_Count count",
    "counts|recvcounts": r"const (int|MPI_Count) \w*counts\[\]",
    "type|recvtype": r"MPI_Datatype \w+",
    "types|recvtypes": r"const MPI_Datatype \w+\[\]",
    "comm": r"MPI_Comm \w+",
    "window": r"MPI_Win win",
    "op": r"MPI_Op op",
    "group": r"MPI_Group group",
    "dest|source": r"int (dest|source|rank|target_rank)",
    "tag|sendtag": r"int \w*tag",
    "root|partitions|level": r"(const )?int (root|partitions|level)",
    "n": r"int (in)?count",
    "buffer": r"const void \*sendbuf",
    "request|requests": r"(const )?MPI_Request (\*request|array_of_requests\[\])",
    "pending": r"MPI_Request request",
    "message": r"MPI_Message \*message",
    "status": r"MPI_Status (\*status|\*array_of_statuses|array_of_statuses\[\])",
    "flag|outcount": r"int \*(flag|outcount)",
    "index": r"int (\*indx|array_of_indices\[\])",
    "made|freed": r"MPI_(Comm|Win|Datatype) \*\w+",
    "file": r"MPI_File fh",
    "opened|closed": r"MPI_File \*fh",
    "path": r"const char \*filename",
    "name": r"\.\.\.",
    "_": r"(?!double).*",
}


def test_the_table_agrees_with_mpichs_prototypes():
    header = PYPI / "mpich" / "include" / "mpi_proto.h"
    if not header.exists():
        jobs.lacking("PyPI's MPICH in build/mpis")
    prototypes = dict(re.findall(r"^int PMPI_(\w+)\(([^)]*)\)", header.read_text(), re.MULTILINE))
    table = list(functions())
    assert len({function.symbol for function in table}) == len(table) > 300
    for function in table:
        declared = [" ".join(text.split()) for text in prototypes[function.symbol].split(",")]
        declared = [text for text in declared if text != "void"]
        assert len(declared) == len(function.parameters), function.symbol
        for name, text in zip(function.parameters, declared, strict=True):
            pattern = next(pattern for names, pattern in DECLARED.items() if re.fullmatch(names, name))
            assert re.fullmatch(pattern, text), (function.symbol, name, text)
            if re.fullmatch("(recv)?counts?", name):
                assert ("MPI_Count" in text) == function.large, (function.symbol, text)


def test_the_recorder_exports_only_wrappers_and_needs_only_the_c_library():
    listed = [
        line.split()
        for line in jobs.run([jobs.need("nm"), "-D", "--defined-only", recorder_path()]).stdout.splitlines()
    ]
    exported = {name for _, kind, name in listed if kind != "A" and "@" not in name}
    wrappers = {prefix + each.exported for each in [*functions(), *aliases()] for prefix in ("", "P")}
    own = {f"onlinetrace_{name}" for name in ("clock", "foretell", "begin_mark", "end_mark")}
    own |= {
        f"onlinetrace_{name}"
        for name in ("choose_process", "step_out", "innermost_python_frame", "read_python_frame")
    }
    tools = {"InitializeInjectionNvtx2", "kokkosp_push_profile_region", "kokkosp_pop_profile_region"}
    tools |= {"ompt_start_tool"}
    tools |= {"clGetLayerInfo", "clInitLayer", "InitializeInjection", "ncclProfiler_v4", "ncclProfiler_v5"}
    tools |= {name for name in exported if re.match("_ZN(4c10d|5torch|2at)", name)}
    tools |= {"kokkosp_request_tool_settings"}
    io = {name for name in exported if hasattr(ctypes.CDLL("libc.so.6"), name)}
    assert exported == wrappers | own | tools | io
    assert all(
        re.search("read|write|open|creat|close|sync|truncate|allocate|dup|copy|splice|send|sig|_exit", name)
        for name in io
    )
    assert "MPI_Get_version" not in exported, "mpi4py would take the recorder for an MPI"
    assert "memfd_create" not in jobs.run(["nm", "-D", recorder_path()]).stdout, "glibc has it only from 2.27"
    needed = re.findall(r"NEEDED +(\S+)", jobs.run(["objdump", "-p", recorder_path()]).stdout)
    assert all(name.startswith(("libc.so", "libpthread.so", "libdl.so", "ld-linux")) for name in needed)


def test_openmps_wrappers_have_the_runtimes_own_versions_and_no_default():
    def versioned(library):
        names = jobs.run([jobs.need("nm"), "-D", "--defined-only", library]).stdout.split()[2::3]
        return {name for name in names if "@" in name}

    runtimes = [
        jobs.run([jobs.need("gcc"), f"-print-file-name={name}"]).stdout.strip()
        for name in ("libgomp.so.1", "libomp.so.5")
    ]
    theirs = {name.replace("@@", "@") for runtime in runtimes for name in versioned(runtime) if "@@" in name}
    assert "GOMP_parallel@GOMP_4.0" in versioned(recorder_path()) <= theirs


def test_the_recorder_calls_no_cancellation_point():
    """Those of pthreads(7) that code like ours might use. The doctor prints, in a process of its own."""
    points = (
        r"(__)?(f?open(at)?|f?close|p?readv?|p?writev?|fread|fwrite|fgets|getline|getdelim|p?poll|p?select"
    )
    points += (
        r"|connect|accept|send(msg|to)?|recv(msg|from)?|u?sleep|(clock_)?nanosleep|wait(pid)?|sem_wait|msync"
    )
    points += r"|pthread_join|pthread_cond_\w*wait|opendir|readdir|realpath|system|[fd]printf)(64)?(_chk|_2)?"
    called = re.findall(
        r"^\w+ R_\w+ +(\w+)", jobs.run([jobs.need("objdump"), "-R", recorder_path()]).stdout, re.MULTILINE
    )
    assert "syscall" in called
    assert [name for name in called if re.fullmatch(points, name)] == []


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory):
    """The folder of a cross-compiled build, in which a warning is an error."""
    folder = tmp_path_factory.mktemp("aarch64")
    options = {
        "CMAKE_C_COMPILER": jobs.need(CROSS),
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_BUILD_TYPE": "Release",
    }
    options |= {"ONLINETRACE_STRICT": "ON", "Python_EXECUTABLE": sys.executable}
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    jobs.run([jobs.need("cmake"), "-S", jobs.ROOT, "-B", folder, *definitions])
    jobs.run(["cmake", "--build", folder, "--parallel", "2"])
    return folder


def test_the_c_builds_for_aarch64(aarch64):
    for built in ("libonlinetrace.so", "onlinetrace-run"):
        assert "AArch64" in jobs.run([jobs.need("readelf"), "-h", aarch64 / built]).stdout


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-mbranch-protection=standard"]], ids=["plain", "signed"])
def test_the_aarch64_recorder_runs_under_emulation(aarch64, flags, tmp_path):
    source, library, program = PROGRAMS / "stub_mpich.c", tmp_path / "libmpi.so.12", tmp_path / "program"
    jobs.run([CROSS, "-w", "-DLIBRARY", "-shared", "-fPIC", "-o", library, source])
    jobs.run([CROSS, "-w", *flags, "-o", program, source, library])
    with MockAgent().serving() as agent:
        guest = ["-E", f"LD_PRELOAD={aarch64}/libonlinetrace.so", "-E", agent.prefix[-1]]
        jobs.run([jobs.need("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", *guest, program])
    rank = agent.ranks[0]
    assert rank.events("MPI_Send")[["bytes", "ordinal"]].tolist() == [(12, ordinal) for ordinal in range(10)]
    sends = [site for site in rank.memory.sites() if site.call == "MPI_Send"]
    assert [[frame.module for frame in site.stack[:2]] for site in sends] == [[str(program)] * 2] * 2
