"""A made-up stripped run gets its names."""

from onlinetrace.model.detail import Detail, Edge
from onlinetrace.model.findings import Evidence, Findings, Loss, Phase, Place, Verdict, Wait, WaitCause
from onlinetrace.model.measured import JobFacts
from onlinetrace.model.notices import ReportWarning
from onlinetrace.model.regions import Manifest, Outlier, Region
from onlinetrace.model.report import Documents, Report
from onlinetrace.model.site_names import CodeName, FrameName, SiteName, SiteNames
from onlinetrace.model.work import Cluster, Function, FunctionName, OpenMp, ParallelRegion
from onlinetrace.sharing.renaming import NewNames, renamed

# Sites 3 and 4 are in one wrapper. Sites 5 and 6 have a function's name, and no line.
OLD = {1: "app+0x10", 2: "app+0x20", 3: "app+0x30", 4: "app+0x30", 5: "main", 6: "main"}
NEW = {1: "a.c:1", 2: "a.c:9", 3: "b.c:3", 4: "b.c:4", 5: "m.c:5", 6: "m.c:6"}
WRAPPER = FrameName(code="wrapper.c:7", module="app", offset=0x30)
NAMES = NewNames(
    {site: SiteName(code=code, stack=[WRAPPER] * (site in (3, 4))) for site, code in NEW.items()},
    {("app+0x99", "app"): FunctionName(name="solve", module="app", file="s.c", line=2)},
    {("app", 0x99): CodeName(code="s.c:5", function="solve", file="s.c", line=5)},
)


def after(regions=(), **fields):
    report = Report(state="finished", ranks=2, elapsed=1.0, updated="", job=JobFacts(["app"]), **fields)
    edge = Edge(previous=5, site=1, count=1, burst_time=1.0, call_time=1.0)
    sites = SiteNames({site: SiteName(code=code) for site, code in OLD.items()})
    documents = Documents(report, Detail(windows=[], edges=[edge], behaviours=[]), sites)
    new, manifest = renamed(documents, Manifest(list(regions), {region.id: [] for region in regions}), NAMES)
    assert {site: name.code for site, name in new.sites.items()} == NEW
    return new.report, manifest


def test_a_bare_name_changes_only_as_far_as_it_is_certain():
    expected = {
        "app+0x10": "a.c:1",
        "app+0x10 to app+0x20": "a.c:1-9",
        "MPI_Send at app+0x20": "MPI_Send at a.c:9",
        "app+0x30": "wrapper.c:7",
        "main": "main",
        "main to app+0x10": "m.c:5 to a.c:1",
        "app+0x20 to main": "a.c:9 to main",
        "other+0x10": "other+0x10",
    }
    waiting = [Wait("collective", "0", 0.1, cause=WaitCause("1", "computing", code)) for code in expected]
    report, _ = after(findings=Findings(waiting=waiting))
    assert [wait.cause.code for wait in report.findings.waiting] == list(expected.values())


def test_ids_tell_apart_what_had_one_name():
    places = [Place("app+0x30", 0.2, site=4), Place("main", 0.1, site=6, previous=5), Place("app+0x99", 0.1)]
    function = FunctionName(name="app+0x99", module="app")
    loss = Loss(
        "imbalance", 0.4, 0.4, "app+0x30", places, "app+0x99", Evidence("imbalance", function=function)
    )
    sampled = Function(name="app+0x99", module="app", share=1.0, error=0.0, samples=9)
    region = ParallelRegion("app+0x99", 1, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, module="app", offset=0x99)
    report, _ = after(
        clusters=[Cluster(1, 1.0, 1, 1.0, 3, 4, ["app+0x30"], functions=[sampled])],
        openmp=OpenMp(2, 2.0, 1.0, 0.0, 0.0, 0.0, [region]),
        findings=Findings(verdict=Verdict(losses=[loss]), phases=[Phase(1, 5, None, 1.0, 1.0, code="main")]),
    )
    (loss,) = report.findings.verdict.losses
    assert [place.code for place in loss.places] == ["b.c:4", "m.c:5-6", "s.c:5"]
    assert (loss.place, loss.function, loss.evidence.function.line) == ("b.c:4", "solve", 2)
    assert report.clusters[0].name == ["solve", "b.c:3-4"]
    assert report.findings.phases[0].code == "m.c:5" and report.openmp.regions[0].function == "solve"


def test_words_without_data_and_the_manifest_get_the_names():
    outlier = Outlier(0.0, 1.0, 0.1, 0.9, code="app+0x10 to app+0x20")
    report, manifest = after(
        [Region(1, "outlier", 0.0, 1.0, 2, "0-1", 1, 1, outlier=outlier)],
        findings=Findings(verdict=Verdict("The loss is in app+0x99 (from app+0x10 to app+0x20).")),
        warnings=[ReportWarning("stall", "A rank stood at app+0x20, twice.")],
    )
    assert report.findings.verdict.sentence == "The loss is in solve (from a.c:1 to a.c:9)."
    assert report.warnings[0].message == "A rank stood at a.c:9, twice."
    assert manifest.regions[0].outlier.code == "a.c:1-9"
