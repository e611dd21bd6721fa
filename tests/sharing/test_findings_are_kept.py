"""Thinning, sharing, redacting and renaming change no figure of the findings. The truth is the folder's own file."""

import shutil

import numpy as np
import pytest

import onlinetrace
from onlinetrace.model.site_names import SiteName
from onlinetrace.model.work import FunctionName
from onlinetrace.sharing.documents import files_of
from onlinetrace.sharing.renaming import NewNames, renamed
from onlinetrace.sharing.small_folder import SmallFolder
from onlinetrace.sharing.thinning import STEPS, thinner_and_thinner
from onlinetrace.store import format1
from onlinetrace.store.folder import RunFolder
from tests.compatibility import reading
from tests.compatibility.reading import stored
from tests.compatibility.released import RELEASED
from tests.sharing.archives import shared
from tests.support import jobs
from tests.support.mixtures import Mixture, analysed
from tests.support.running import trace
from tests.support.simulated import MS, Call

NEVER_CUT = ("verdict", "efficiency", "breakdown", "cores")
MAY_GO = ("waiting", "groups", "critical_path", "phases", "phase_model", "predicted")
RELEASED_FOLDERS = reading.FOLDERS | {"00eda40": RELEASED / "00eda40" / "run"}


def many_sites(rank):
    """Each of 600 bursts is longest on some rank, so no few of them explain the imbalance."""
    work = (MS * np.random.default_rng(1).uniform(0.5, 1.5, (600, 4))).astype(int)
    return [Call("MPI_Allreduce", 10 + site, int(work[site, rank]), -1, 8) for site in range(600)] * 6


@pytest.fixture(scope="module", params=[1, 2, 3, "600 sites", *RELEASED_FOLDERS])
def folder(request, tmp_path_factory):
    if request.param in RELEASED_FOLDERS:
        return RELEASED_FOLDERS[request.param]
    if request.param == "600 sites":
        return analysed(tmp_path_factory.mktemp("job"), many_sites, 4).path
    mixture = Mixture(request.param)
    return analysed(tmp_path_factory.mktemp("job"), mixture.calls.__getitem__, mixture.ranks).path


def _figures(value, path):
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _figures(part, (*path, key))
    elif path[-1] == "line":  # part of a name
        return
    elif isinstance(value, int | float) or (isinstance(value, str) and path[-1] in ("kind", "ranks", "site")):
        yield path, value


def figures(report):
    """By their paths: the findings' numbers, and the kinds, ranks and sites that those are of."""
    findings = {name: report.get(name) for name in (*NEVER_CUT, *MAY_GO)}
    findings["stages"] = [[stage.get("efficiency"), stage.get("breakdown")] for stage in report["stages"]]
    findings["regions"] = {one["id"]: [one.get("efficiency"), one.get("replay")] for one in report["regions"]}
    return dict(_figures(findings, ()))


def check(before, report):
    expected, kept = figures(before), figures(report)
    assert ("verdict", "losses", 0, "share") in expected and ("efficiency", "parallel") in expected
    assert {
        path: (expected.get(path), value) for path, value in kept.items() if expected.get(path) != value
    } == {}
    assert [path for path in expected if path[0] in NEVER_CUT and path not in kept] == []
    if not report.get("left_out"):
        assert kept == expected


def test_every_step_of_thinning(folder):
    documents = RunFolder(folder).documents
    files = files_of(documents)
    for thinned in thinner_and_thinner(documents):
        check(
            stored(folder),
            format1.plain(thinned.documents.report) | {"left_out": "details" in thinned.left_out},
        )
    assert thinned.steps == len(STEPS) and thinned.documents.report.findings.stages == []
    assert files_of(documents) == files, "the front-end goes on using its records"


@pytest.mark.parametrize("redact", [False, True])
@pytest.mark.parametrize("budget", [6_000, 15_000, 40_000, 200_000])
def test_an_archive(folder, tmp_path, budget, redact):
    report = onlinetrace.open(shared(folder, tmp_path / "run.tgz", budget, redact)).report
    check(stored(folder), report)
    assert not any(region["efficiency"] for region in report["regions"] if "shortened" in region["reduced"])


def test_a_folder_with_a_budget(folder, tmp_path):
    (tmp_path / "manifest.json").write_text('{"regions": [], "chunks": {}}')
    SmallFolder(tmp_path, 20_000, 0).write(RunFolder(folder).documents)
    check(stored(folder), stored(tmp_path))


def test_renaming_also_after_thinning(folder):
    run = RunFolder(folder)
    sites = {site: SiteName(code=f"new.c:{line}") for line, site in enumerate(run.sites)}
    functions = {(old.name, old.module): FunctionName(name="new") for old in run.report.functions}
    for thinned in thinner_and_thinner(run.documents):
        documents, _ = renamed(thinned.documents, run.manifest, NewNames(sites, functions, {}))
        report = format1.plain(documents.report)
        check(stored(folder), report | {"left_out": "details" in thinned.left_out})
        assert all(cluster["code"][0].startswith("new.c:") for cluster in report["clusters"])


@pytest.mark.alone
def test_symbolize_on_a_real_stripped_program(tmp_path):
    (tmp_path / "debug").mkdir()
    whole = jobs.build(jobs.ROOT / "tests" / "code" / "programs" / "deep.c", tmp_path / "debug")
    jobs.run([jobs.need("strip"), program := shutil.copy(whole, tmp_path)])
    folder = trace(tmp_path, program, 60).folder
    before = stored(folder)
    jobs.run([jobs.CLI, "symbolize", folder, "--debug", whole])
    check(before, after := stored(folder))
    assert "deep+0x" in str(before["verdict"]) and "deep+0x" not in str(after["verdict"])
    assert "deep.c:" in str(after["verdict"])
