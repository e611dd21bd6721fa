"""Programs whose functions' shares, and whose waiting line, are known by construction."""

import json
import re
import shutil
import sys

import pytest

import onlinetrace
from onlinetrace.sources.live.library import recorder_path
from tests.code.sources import PROGRAMS, line
from tests.launch import watch
from tests.support import jobs
from tests.support.applications import lammps
from tests.support.mpis import PYTHONS
from tests.support.running import ask, refusal, trace

pytestmark = pytest.mark.alone

STEPS, FEW_STEPS = 125, 50  # of deep.*: for shares, and for names alone
MOVE = 0.0033  # its seconds of CPU in a step. So has force on rank 0, and five times as many on rank 1
DEVIATIONS = 4.5  # chance puts a share of samples further from the truth once in 100,000 times


@pytest.fixture(scope="module")
def deep_program(tmp_path_factory):
    return jobs.build(PROGRAMS / "deep.c", tmp_path_factory.mktemp("deep"), "-O2")


@pytest.fixture(scope="module")
def deep(deep_program):
    """The run folder."""
    return trace(deep_program.parent, "--full", deep_program, STEPS).folder


def check_names(report, source):
    """The work is paced by the CPU's clock, as the samples are, so a busy machine changes no share."""
    functions = {function["name"].rpartition(":")[2]: function for function in report["functions"]}
    force, move = functions["force"], functions["move"]
    both, samples = force["share"] + move["share"], force["samples"] + move["samples"]
    assert both > 0.9 and samples > 500  # the rest is the clock that they read
    assert force["share"] / both == pytest.approx(0.75, abs=DEVIATIONS * (0.75 * 0.25 / samples) ** 0.5)
    check_verdict(report, source)


def check_verdict(report, source):
    (loss,) = (loss for loss in report["verdict"]["losses"] if loss["kind"] == "imbalance")
    assert loss["function"].endswith("force")
    assert f"MPI_Allreduce at {line(source, 'WAIT')}." in loss["text"]
    if loss is report["verdict"]["losses"][0]:
        assert re.search(rf"force \({source}:\d+\)", report["verdict"]["sentence"])


def test_c(deep):
    run = onlinetrace.open(deep)
    check_names(run.report, "deep.c")
    force, largest = run.report["functions"][0], run.report["clusters"][0]
    assert (force["module"], f"deep.c:{force['line']}") == ("deep", line("deep.c", "FORCE"))
    assert 0.005 < force["error"] < 0.05 and force["samples"] > 500
    assert largest["functions"][0]["name"] == "force" and largest["functions"][0]["share"] > 0.9
    (site,) = (site for site in run.sites().to_pylist() if site["code"] == line("deep.c", "WAIT"))
    assert [frame["function"] for frame in site["stack"]] == [
        "backend",
        "dispatch",
        "checked",
        "reduce",
        "step",
        "main",
    ]


def test_samples_lie_in_the_bursts_of_their_functions(deep):
    run = onlinetrace.open(deep)
    samples, bursts = run.samples().to_pandas(), run.bursts().to_pandas()
    both = samples.merge(bursts, on=["region", "rank"]).query("start <= time <= end")
    both = both.merge(run.sites().to_pandas()[["site", "code"]], on="site").query(
        "function in ('force', 'move')"
    )
    assert len(both) > 0.8 * len(samples) > 10
    assert ((both["function"] == "force") == (both["code"] == line("deep.c", "WAIT"))).all()


@pytest.mark.parametrize("flags", ["-O0", "-O2 -DKEPT=", "-O2 -fno-omit-frame-pointer -no-pie"])
def test_other_builds(tmp_path, flags):
    check_verdict(
        trace(tmp_path, jobs.build(PROGRAMS / "deep.c", tmp_path, *flags.split()), FEW_STEPS).report, "deep.c"
    )


def test_wrappers_in_a_shared_library(tmp_path):
    library = tmp_path / "libreduce.so"
    jobs.build(PROGRAMS / "deep.c", tmp_path, "-O2", "-DLIBRARY", "-shared", "-fPIC").rename(library)
    program = jobs.build(PROGRAMS / "deep.c", tmp_path, "-O2", "-DLINKED", library)
    check_names(trace(tmp_path, program, STEPS).report, "deep.c")


@pytest.mark.parametrize("order", ["{shim}:{ours}", "{ours}:{shim}"])
def test_behind_another_tool(deep_program, tmp_path, order):
    shim = jobs.build(PROGRAMS / "shim.c", tmp_path, "-O2", "-shared", "-fPIC")
    preload = f"LD_PRELOAD={order.format(shim=shim, ours=recorder_path())}"
    traced = trace(tmp_path, "env", preload, deep_program, FEW_STEPS)
    assert traced.printed.count(f"shim saw {2 * FEW_STEPS}") == 2
    check_verdict(traced.report, "deep.c")


def test_fortran(tmp_path):
    jobs.run([jobs.need("mpif90"), "-g", "-O2", "-o", "deep", PROGRAMS / "deep.f90"], cwd=tmp_path)
    check_names(trace(tmp_path, "./deep", STEPS).report, "deep.f90")


def test_python(tmp_path):
    traced = trace(tmp_path, sys.executable, PROGRAMS / "deep.py", STEPS)
    check_names(traced.report, "deep.py")
    force, move = traced.report["functions"][:2]
    assert force["native"] is None and "adler32" in move["native"]
    assert 2 <= force["line"] - int(line("deep.py", "FORCE").partition(":")[2]) <= 4
    assert {"force", "move"} <= set(onlinetrace.open(traced.folder).samples()["function"].to_pylist())


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.13"])
def test_other_pythons(tmp_path, version):
    if not (python := PYTHONS / version / "bin" / "python").exists():
        pytest.skip(f"this machine has no CPython {version}")
    (source := tmp_path / "d\u00e9ep.py").write_text(
        (PROGRAMS / "deep.py").read_text().replace("move", "m\u4e16ve")
    )
    force, move = trace(tmp_path, python, source, FEW_STEPS).report["functions"][:2]
    assert (force["name"], move["name"], force["file"]) == ("force", "m\u4e16ve", str(source))
    assert force["line"] - int(line("deep.py", "FORCE").partition(":")[2]) in (
        [0] if version == "3.9" else [2, 3, 4]
    )


def test_lammps_spends_most_in_its_pair_forces_and_some_in_its_neighbour_lists(tmp_path):
    names = [function["name"] for function in trace(tmp_path, *lammps(1000), ranks=1).report["functions"]]
    assert "::PairLJCut::compute" in names[0] and any("::NPair" in name for name in names[1:4])


@pytest.mark.parametrize(("change", "on_cpu"), [(" FORCE = 2x", 6 * MOVE), ("move=2", 2 * MOVE)])
def test_a_faster_function_shortens_its_own_bursts(deep, change, on_cpu):
    """What shorter bursts then save is tested on the fake clock, in tests/answers/test_shapes.py."""
    result = ask("predict", deep, "--function", change)
    saved = onlinetrace.open(deep).report["critical_path"][0]["work"] - result["critical_path"][0]["work"]
    assert saved == pytest.approx(STEPS * on_cpu / 2, rel=0.1)
    assert result["speedup"] > 1


def test_a_faster_function_is_compared(deep, deep_program, tmp_path):
    faster = trace(tmp_path, deep_program, STEPS, env={"FORCE_SPEED": "2"}).folder
    force, *others = ask("compare", deep, faster)["functions"]
    assert (force["name"], force["change"]) == ("force", pytest.approx(-0.5, abs=0.06))
    assert all(abs(each["gap"]) < abs(force["gap"]) / 5 for each in others)
    assert re.search(r"Functions\n.*\n +force ", jobs.run([jobs.CLI, "compare", deep, faster]).stdout)


def test_functions_in_scaling(deep, deep_program, tmp_path):
    """On the mean rank, force takes three times as long on two ranks as alone."""
    alone = trace(tmp_path, deep_program, STEPS, ranks=1).folder
    force = ask("scaling", alone, deep, "--weak")["functions"][0]
    assert (force["name"], force["stops_at"]) == ("force", 2)
    assert force["times"] == pytest.approx([STEPS * MOVE, 3 * STEPS * MOVE], rel=0.12)
    assert "Function force" in jobs.run([jobs.CLI, "scaling", alone, deep, "--weak"]).stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [(["forse=2"], "Did you mean force?"), (["force"], "NAME=FACTOR"), (["force=2", "Force=3"], "twice")],
)
def test_mistakes_in_predict(deep, words, said):
    assert said in refusal("predict", deep, *(f"--function={word}" for word in words))


def test_a_run_without_stacks_serves_as_a_signature_and_in_compare(deep, deep_program, tmp_path):
    """There, both of a step's reductions are one site: backend's line, called from dispatch."""
    old = shutil.copytree(deep, tmp_path / "old")
    sites = json.loads((old / "sites.json").read_text())
    for path in old / "report.json", old / "detail.json":
        text = path.read_text()
        for site, entry in sites.items():
            text = text.replace(site, entry["inner_site"])
        path.write_text(text)
    shallow = {
        entry["inner_site"]: {"call": entry["call"], **entry["stack"][0], "caller": None}
        for entry in sites.values()
    }
    assert len(shallow) == len(sites) - 1
    (old / "sites.json").write_text(json.dumps(shallow))
    # This job would take a minute, and is ended once it has its prediction.
    command = jobs.traced(2, tmp_path / "run", "--signature", old, deep_program, STEPS)
    with jobs.start(command, env={"FORCE_SPEED": "0.025"}) as job:
        try:
            predicted = watch.wait_for(lambda: watch.report(tmp_path / "run").get("predicted"))
        finally:
            job.terminate()
            job.communicate()
    assert predicted["time"] > predicted["base_time"]
    compared = ask("compare", old, deep)
    assert compared["obstacle"] is None and all(row["a"] and row["b"] for row in compared["calls"])


def test_a_rate_and_no_sampling(deep_program, tmp_path):
    slow = trace(tmp_path, "--sampling", "50 hz", deep_program, 2 * STEPS, name="slow", ranks=1).report
    assert 10 < sum(function["samples"] for function in slow["functions"]) <= 50 * 2 * STEPS * 2 * MOVE * 1.2
    off = trace(tmp_path, "--sampling", "off", deep_program, 25, name="off")
    assert off.report["functions"] == [] and onlinetrace.open(off.folder).samples().num_rows == 0
    assert "no_sampling" not in {warning["code"] for warning in off.report["warnings"]}
    assert "sampling on" in refusal("predict", off.folder, "--function", "force=2")


def test_naming_keeps_a_small_folder_small(deep_program, tmp_path):
    program = shutil.copy(deep_program, tmp_path)
    jobs.run([jobs.need("strip"), program])
    folder = trace(tmp_path, "--config", jobs.ROOT / "configs" / "always-on.yaml", program, 25).folder
    jobs.run([jobs.CLI, "symbolize", folder, "--debug", deep_program])
    assert "deep.c" in str(onlinetrace.open(folder).sites()["code"])
    assert jobs.bytes_under(folder) < 100_000


def test_a_stripped_program_is_named_later(deep_program, tmp_path):
    program, debug = shutil.copy(deep_program, tmp_path), tmp_path / "debug"
    debug.mkdir()
    jobs.run([jobs.need("strip"), program])
    traced = trace(tmp_path, program, STEPS)
    assert traced.report["functions"][0]["name"].startswith("deep+0x")
    jobs.build(PROGRAMS / "deep.c", debug, "-O0")
    build = re.search(r"Build ID: (\w+)", jobs.run(["readelf", "-n", program]).stdout)[1]
    assert build in refusal("symbolize", traced.folder, "--debug", debug)
    jobs.run(["objcopy", "--only-keep-debug", deep_program, debug / "any name"])
    jobs.run([jobs.CLI, "symbolize", traced.folder, "--debug", debug])
    run = onlinetrace.open(traced.folder)
    check_names(run.report, "deep.c")
    assert "deep+0x" not in jobs.run([jobs.CLI, "report", traced.folder, "--all"]).stdout
    assert "force" in run.samples()["function"].to_pylist()
