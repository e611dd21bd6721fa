import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from onlinetrace.model.records import Site, StackFrame
from onlinetrace.symbols import module
from onlinetrace.symbols.demangle import demangle
from onlinetrace.symbols.module import Module
from onlinetrace.symbols.names import Namer
from tests.support.jobs import need, run

PROGRAMS = Path(__file__).parent / "programs"
COMPILERS = {".c": "cc", ".cpp": "c++", ".f90": "gfortran"}


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    path = tmp_path_factory.mktemp("probe") / "probe.o"
    run([need("cc"), "-fPIC", "-c", "-o", path, PROGRAMS / "probe.c"])
    return path


@pytest.fixture
def build(probe, tmp_path):
    """Build and run a program; returns its path and the sites of its calls of probe(), in order."""

    def build(source, *flags):
        program = tmp_path / Path(source).stem
        compiler = need(COMPILERS[Path(source).suffix])
        run(
            [compiler, "-fno-optimize-sibling-calls", *flags, "-o", program, PROGRAMS / source, probe],
            cwd=tmp_path,
        )
        rows = [line.split("\t") for line in run([program]).stdout.splitlines()]
        return program, [
            Site(i, "MPI_Send", (StackFrame(r[0], int(r[1])), StackFrame(r[2], int(r[3]))))
            for i, r in enumerate(rows)
        ]

    return build


def place(source, comment):
    lines = (PROGRAMS / source).read_text().splitlines()
    return f"{source}:{next(n for n, line in enumerate(lines, 1) if re.search(f'[*!] {comment}', line))}"


def named(sites, *keys):
    return [tuple(getattr(name, key) for key in keys) for name in Namer().name(sites).values()]


HELPER = [
    (place("helper.c", "direct"), "main", None),
    (place("helper.c", "inlined"), "inlined", place("helper.c", "calls inlined")),
    (place("helper.c", "hidden"), "hidden", place("helper.c", "calls hidden")),
]


@pytest.mark.parametrize("flags", ["-gdwarf-4 -O0", "-gdwarf-5 -O2", "-g -O2 -no-pie", "-g -gz -O1"])
def test_lines_and_callers(build, flags):
    _, sites = build("helper.c", *flags.split())
    assert named(sites, "code", "function", "caller") == HELPER
    assert named(sites, "file", "module")[0] == (str(PROGRAMS / "helper.c"), "helper")


WRAPPERS = re.findall(r"void (\w+)\(void\).*/\* (\w+)", (PROGRAMS / "wrappers.c").read_text())


@pytest.mark.parametrize(
    "flags", ["-g -O0", "-g -O2", "-O2", "-g -O2 -DKEPT=inline", "-g -O2 -fstack-protector-all"]
)
def test_a_wrapper_is_named_by_its_caller(build, flags):
    _, sites = build("wrappers.c", *flags.split())
    assert named(sites, "function") == [("main" if kind == "wrapper" else name,) for name, kind in WRAPPERS]
    assert [stack[0].function for (stack,) in named(sites, "stack")] == [name for name, _ in WRAPPERS]


def test_wrappers_in_aarch64_code(tmp_path):
    program, tools = tmp_path / "wrappers", "aarch64-linux-gnu-"
    flags = ["-O2", "-fno-optimize-sibling-calls", "-o", program]
    run([need(tools + "gcc"), *flags, PROGRAMS / "wrappers.c", PROGRAMS / "probe.c"])
    listing = run([tools + "objdump", "-d", program]).stdout
    calls = {name: re.search(rf"(?s)<{name}>:.*?(\w+):[^\n]*<probe>", listing)[1] for name, _ in WRAPPERS}
    main = StackFrame(str(program), int(re.search(r"(\w+) <main>:", listing)[1], 16))
    sites = [
        Site(i, "MPI_Send", (main._replace(offset=int(at, 16)), main)) for i, at in enumerate(calls.values())
    ]
    assert named(sites, "function") == [("main" if kind == "wrapper" else name,) for name, kind in WRAPPERS]


def test_a_librarys_frames_give_way_to_the_applications(build):
    _, (_, _, hidden) = build("helper.c", "-g")
    inner, outer = hidden.stack
    in_library = hidden._replace(stack=(inner._replace(own=False), outer))
    assert named([in_library], "code", "caller") == [(place("helper.c", "calls hidden"), None)]


@pytest.mark.parametrize(
    ("body", "passes_on"),
    [
        ("return send(x)", True),
        ("send(pack(x))", True),
        ("send(x)\n    if len(x):\n        raise ValueError(x)", True),
        ("send(x)\n    work(x)", False),
        ("send(x)\n    while x:\n        x -= 1", False),
        ("send([each for each in x])", False),
    ],
)
def test_python_wrappers(tmp_path, body, passes_on):
    (source := tmp_path / "a.py").write_text(f"def helper(x):\n    {body}\n" + "\n" * 9 + "helper(1)\n")
    stack = StackFrame(str(source), 2), StackFrame(str(source), len(source.read_text().splitlines()))
    assert named([Site(1, "MPI_Send", stack, True)], "function") == [("<module>" if passes_on else "helper",)]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortran_module(build, level):
    _, sites = build("solve.f90", "-g", level)
    stacks = [stack for (stack,) in named(sites, "stack")]
    assert [[frame.code for frame in stack] for stack in stacks] == [
        [place("solve.f90", "exchange"), place("solve.f90", "calls exchange")],
        [place("solve.f90", "direct")],
    ]
    assert stacks[0][0].function == "solver::exchange"


def test_function_without_debug_information(build):
    _, sites = build("mesh.cpp", "-O2")
    ((stack,),) = named(sites, "stack")
    assert [(frame.code, frame.line) for frame in stack] == [
        ("grid::Mesh::exchange", None),
        ("main", None),
    ]


def test_stripped_function_is_not_mistaken_for_its_neighbour(build):
    program, sites = build("helper.c", "-O0", "-rdynamic")
    run([need("strip"), program])
    assert named(sites, "code") == [("main",), ("main",), (f"helper+{sites[2].stack[0].offset:#x}",)]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_separate_debug_file_is_used_only_for_its_own_build(build, tmp_path, build_id):
    program, sites = build("helper.c", "-g", "-O2", f"-Wl,--build-id={build_id}")
    debug = tmp_path / "helper.debug"
    run([need("objcopy"), "--only-keep-debug", program, debug])
    run([need("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", program])
    assert named(sites, "code", "function", "caller") == HELPER

    stripped = program.read_bytes()
    build("helper.c", "-g", "-O0", f"-Wl,--build-id={build_id}")
    run([need("objcopy"), "--only-keep-debug", program, debug])
    program.write_bytes(stripped)
    assert named(sites, "line", "function") == [(None, None)] * 3


def test_debug_file_by_build_id(build, tmp_path):
    program, sites = build("helper.c", "-g", "-Wl,--build-id=0xabcdef12")
    (tmp_path / ".build-id" / "ab").mkdir(parents=True)
    run([need("objcopy"), "--only-keep-debug", program, tmp_path / ".build-id" / "ab" / "cdef12.debug"])
    run([need("strip"), program])
    frame = Module(str(program), debug_folder=tmp_path).frames(sites[0].stack[0].offset)[0]
    assert f"helper.c:{frame.line}" == HELPER[0][0]


def test_too_much_debug_information_leaves_functions(build, monkeypatch):
    monkeypatch.setattr(module, "MOST_DEBUG_INFO", 10)
    assert named(build("helper.c", "-g")[1], "code") == [("main",), ("main",), ("hidden",)]


@pytest.mark.parametrize("kept", [None, 0, 3, 100, 5000])
def test_missing_or_damaged_module(build, kept):
    program, sites = build("helper.c", "-g")
    program.unlink() if kept is None else program.write_bytes(program.read_bytes()[:kept])
    assert named(sites, "code", "function")[0] == (f"helper+{sites[0].stack[0].offset:#x}", None)


def test_python_and_unknown_sites():
    sites = [
        Site(1, "MPI_Send", (StackFrame("/a/halo.py", 12), StackFrame("/a/run.py", 40)), True),
        Site(2, "MPI_Send"),
    ]
    assert named(sites, "code", "file", "line", "offset", "caller") == [
        ("halo.py:12", "/a/halo.py", 12, None, "run.py:40"),
        (None,) * 5,
    ]


def test_lammps_functions_agree_with_nm():
    library = re.search(r"liblammps\S* => (\S+)", run(["ldd", need("lmp")]).stdout)[1]
    table = subprocess.check_output([need("nm"), "-DCS", library], text=True)
    rows = re.findall(r"^(\w+) (\w+) T (LAMMPS_NS::CommBrick::\w+)\(", table, re.MULTILINE)
    rows = [row for row in rows if int(row[1], 16) > 100]  # tiny functions may share their code
    lammps = Module(library)
    assert len(rows) > 10
    assert [lammps.frames(int(start, 16) + int(size, 16) - 1)[0].function for start, size, _ in rows] == [
        name for *_, name in rows
    ]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN9LAMMPS_NS9CommBrick12forward_commEi", "LAMMPS_NS::CommBrick::forward_comm"),
        ("_Z10ddSendrecvIfEvPK12gmx_domdec_tiiPT_iS4_i", "ddSendrecv"),
        ("_ZN12_GLOBAL__N_14haloEv.isra.0", "halo"),
        ("_ZNK4Halo4SwapclEi", "Halo::Swap::operator()"),
        ("_ZN4HalolsEi", "Halo::operator<<"),
        ("_Z4nameB5cxx11v", "name"),
        ("_ZN9LAMMPS_NS6FixT0_4copyINS_4AtomEEEvT_S3_S3_S3_S3_S3_S3_S3_S3_S3_", "LAMMPS_NS::FixT0_::copy"),
        ("_Z4fillILi3EEvP3VecIXT_EES2_S2_S2_S2_S2_S2_S2_S2_S2_", "fill"),
        pytest.param("_Z1f" + "P" * 19_000 + "i", "f", id="deep"),
        pytest.param("_Z1f" + "P" * 10**6 + "i", "_Z1f" + "P" * 996, id="too deep"),
        ("_Znonsense", "_Znonsense"),
        ("__cg_MOD_solve", "cg::solve"),
        ("cg_mp_solve_", "cg::solve"),
        ("_QMcgPsolve", "cg::solve"),
        ("pdgetrf_", "pdgetrf_"),
    ],
)
def test_demangle(symbol, name):
    assert demangle(symbol) == name


def test_a_symbol_whose_declaration_would_not_fit_in_memory():
    """As g++ spells heavy<E40>(E40 *), where E0 is int and each next one is Sum<E, E> of the last."""
    references = "".join(f"S{np.base_repr(level, 36)}_E" for level in range(1, 40))
    symbol = f"_Z5heavyI3SumI{'S0_I' * 39}iiE{references}EvPT_"
    script = f"from onlinetrace.symbols.demangle import demangle; print(demangle('{symbol}'))"
    assert run([need("prlimit"), f"--data={100 << 20}", sys.executable, "-c", script]).stdout == "heavy\n"
