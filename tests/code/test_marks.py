"""Marks from each source, and names that stay text wherever they are written."""

import re
import sys
from collections import Counter

import numpy as np
import otf2
import pytest

import onlinetrace
from tests.code.sources import PROGRAMS, nvtx_flag
from tests.support import jobs
from tests.support.exports import read_perfetto
from tests.support.running import trace

pytestmark = pytest.mark.alone

STEPS = 300
HOSTILE = '</script><img src=x onerror="alert(1)">\x1b[31m\nEVENT_TYPE [bold]%s=1+1'
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\n")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return jobs.build(PROGRAMS / "marks.c", tmp_path_factory.mktemp("marks"), nvtx_flag(), "-ldl")


@pytest.fixture(scope="module")
def marked(program):
    (program.parent / "config.yaml").write_text("pcontrol_marks: yes\n")
    return trace(program.parent, "--full", "--config", "config.yaml", program, STEPS, HOSTILE)


def test_time_and_efficiency(marked):
    """The program times its marks from outside and from inside, which differ if it loses its core in between."""
    marks = {mark["name"]: mark for mark in marked.report["marks"]}
    _, around, within, waited, second_part, whole = np.loadtxt(sorted(marked.printed.splitlines())).T
    least, most = (
        (sum(one) - sum(waited)) / 2 / max(other) for one, other in [(within, around), (around, within)]
    )
    assert {name: mark["count"] for name, mark in marks.items()} == dict.fromkeys(
        [HOSTILE, "kokkos", "pcontrol", "wide \u00e9\u4e16", "registered"], 2 * STEPS
    )
    for name in HOSTILE, "kokkos", "pcontrol":
        assert 0.99 * sum(within) < marks[name]["time"] < 1.01 * sum(around)
        assert least - 0.01 < marks[name]["efficiency"] < most + 0.01
    shortest, longest = second_part, whole - within
    assert 0.99 * sum(shortest) < marks["registered"]["time"] < 1.01 * sum(longest)
    assert marks["registered"]["efficiency"] > shortest.mean() / longest.max() - 0.01
    rows = onlinetrace.open(marked.folder).marks(ranks=1).to_pandas().query("name == 'kokkos'")
    assert (
        len(rows) == STEPS and 0.99 * within[1] < (rows["end"] - rows["start"]).sum() / 1e9 < 1.01 * around[1]
    )


def test_pcontrol_has_no_name_unless_asked(program, tmp_path):
    assert "pcontrol" not in {mark["name"] for mark in trace(tmp_path, program, 3, "x").report["marks"]}


def test_another_tool_keeps_its_place(tmp_path):
    script = "from mpi4py import MPI; import ctypes; get = ctypes.CDLL(None).getenv; get.restype = ctypes.c_char_p\n"
    script += "print(get(b'NVTX_INJECTION64_PATH'), get(b'KOKKOS_TOOLS_LIBS'))"
    theirs = {"NVTX_INJECTION64_PATH": "nsys.so", "KOKKOS_PROFILE_LIBRARY": "timer.so"}
    assert trace(tmp_path, sys.executable, "-c", script, ranks=1, env=theirs).printed == "b'nsys.so' None\n"


def test_python(tmp_path):
    (tmp_path / "app.py").write_text(
        "import onlinetrace\nfrom mpi4py import MPI\n"
        "@onlinetrace.mark('inner')\ndef fail(): raise KeyError\n"
        "for _ in range(5):\n"
        "    with onlinetrace.mark('outer'):\n"
        "        MPI.COMM_WORLD.Barrier()\n"
        "        try: fail()\n"
        "        except KeyError: print('raised')\n"
    )
    _, report, printed = trace(tmp_path, sys.executable, "app.py", ranks=1)
    assert [(mark["name"], mark["count"]) for mark in report["marks"]] == [("outer", 5), ("inner", 5)]
    assert printed == jobs.run([sys.executable, tmp_path / "app.py"]).stdout == "raised\n" * 5


def test_a_pause_is_no_part_of_a_mark(tmp_path):
    (tmp_path / "app.py").write_text(
        "import onlinetrace, time\nfrom mpi4py import MPI\n"
        "start = time.monotonic()\n"
        "with onlinetrace.mark('all'):\n"
        "    time.sleep(0.1); MPI.Pcontrol(0); time.sleep(0.5); MPI.Pcontrol(1)\n"
        "print(time.monotonic() - start)\n"
    )
    _, report, whole = trace(tmp_path, sys.executable, "app.py", ranks=1)
    (mark,) = report["marks"]
    assert 0.099 < mark["time"] < float(whole) - 0.499


def export(folder, format, tmp_path):
    jobs.run([jobs.CLI, "export", folder, "--format", format, "--output", tmp_path / format])
    return tmp_path / format


def test_the_terminal_and_paraver(marked, tmp_path):
    assert SHOWN[:60] in jobs.run([jobs.CLI, "report", marked.folder, "--all"]).stdout
    output = export(marked.folder, "paraver", tmp_path)
    names = (output / "region-1.pcf").read_text()
    value = re.search(rf"61000001 Mark at level 1\nVALUES\n(?:.+\n)*?(\d+) {re.escape(SHOWN)}\n", names)[1]
    records = [
        line.split(":") for line in (output / "region-1.prv").read_text().splitlines() if line[0] in "123"
    ]
    assert sum(record[6:8] == ["61000001", value] for record in records) == 2 * STEPS
    times = [int(record[5]) for record in records]
    assert times == sorted(times) and "Sampled functions" in names


def test_otf2(marked, tmp_path):
    anchor = export(marked.folder, "otf2", tmp_path) / "region-1" / "traces.otf2"
    jobs.run([jobs.need("otf2-print"), "--silent", "-Werror", anchor])
    with otf2.reader.open(str(anchor)) as archive:
        events = [event for _, event in archive.events]
    entered = Counter(event.region.name for event in events if isinstance(event, otf2.events.Enter))
    assert entered[SHOWN] == entered["kokkos"] == 2 * STEPS
    sampled = sum(isinstance(event, otf2.events.CallingContextSample) for event in events)
    assert sampled == onlinetrace.open(marked.folder).samples().num_rows > 0


def test_perfetto(marked, tmp_path):
    slices = read_perfetto(export(marked.folder, "perfetto", tmp_path) / "region-1").slices
    assert Counter(each.track for each in slices if each.name == SHOWN) == {
        "rank 0 marks": STEPS,
        "rank 1 marks": STEPS,
    }


def test_the_page_shows_names_of_marks_files_and_functions_as_text(tmp_path, visit):
    name = "<img src=x onerror=alert(1)><b>&amp;"
    (tmp_path / "app.py").write_text(
        "import sys, onlinetrace\nfrom mpi4py import MPI\n"
        "def work(): sum(range(100_000))\n"
        "work.__code__ = work.__code__.replace(co_qualname=sys.argv[1])\n"
        "for _ in range(600):\n"
        "    with onlinetrace.mark(sys.argv[1]), open(sys.argv[1], 'w') as file:\n"
        "        file.write('x')\n"
        "        work()\n"
        "    MPI.COMM_WORLD.Barrier()\n"
    )
    page = visit(trace(tmp_path, sys.executable, "app.py", name, ranks=1).folder / "report.html")
    assert all(name in page.inner_text(f"#{section} table") for section in ("functions", "marks", "io"))
    assert {"The whole run", "<module>", name} <= set(page.locator("#flame button").all_text_contents())
    assert page.locator("img").count() == 0
