"""One real job, seen through every command and through the page."""

import json
import re
from collections import Counter
from pathlib import Path

import onlinetrace
from tests.report.pages import plot_area, traces
from tests.support.exports import print_otf2, read_paraver, read_perfetto
from tests.support.jobs import CLI, ROOT, bytes_under, run


def test_the_job_ends_with_a_verdict_and_commands_that_work(real, tmp_path):
    assert "onlinetrace: kept region" in real.errors
    assert onlinetrace.open(real.folder).report["verdict"]["sentence"] in real.errors
    command = re.search(r"to share: onlinetrace (.*)", real.errors)[1]
    run(["sh", "-c", f'"$0" {command}', CLI], cwd=tmp_path)
    assert "report run.tar.gz --html run.html\n" in run([CLI, "report", "run.tar.gz"], cwd=tmp_path).stdout
    shared = run([CLI, "report", "run.tar.gz", "--all"], cwd=tmp_path).stdout
    assert "Plots and timelines: onlinetrace report run.tar.gz --html run.html\n" in shared
    run([CLI, *re.search(r"onlinetrace (export .*)", shared)[1].split()], cwd=tmp_path)
    assert bytes_under(tmp_path / "run-paraver") <= 200_000
    assert list((tmp_path / "run-paraver").glob("*.prv"))


def test_the_report_reads_in_order(real):
    text = run([CLI, "report", real.folder, "--all"]).stdout
    titles = [line for line in text.splitlines() if line[:1].strip()]
    wanted = ["Efficiency", "Phases", "Clusters", "MPI calls, over all ranks", "What was kept", "Next"]
    assert [title for title in titles if title in wanted] == wanted
    assert f"{real.name}.c:" in text
    assert (
        json.loads(run([CLI, "report", real.folder, "--json"]).stdout) == onlinetrace.open(real.folder).report
    )


def test_watch_follows_the_job_to_its_last_report(real):
    assert real.watched.startswith("running for")
    assert real.watched.endswith(run([CLI, "report", real.folder]).stdout)


def test_capture_names_the_region_that_it_asked_for(real):
    (region,) = (r for r in onlinetrace.open(real.folder).report["regions"] if r["kind"] == "requested")
    assert real.captured.startswith(f"kept region {region['id']} (requested)")


def test_exports_have_the_counts_of_the_api(real, tmp_path):
    for format in ("paraver", "otf2", "perfetto"):
        run([CLI, "export", real.folder, "--format", format, "--output", tmp_path])
    opened = onlinetrace.open(real.folder)
    for region in opened.report["regions"]:
        calls = Counter(opened.events(region["id"])["call"].to_pylist())
        messages = opened.messages(region["id"]).select(["sent", "received"]).drop_null().num_rows
        stem = tmp_path / f"region-{region['id']}"
        paraver, otf2, perfetto = read_paraver(stem), print_otf2(stem), read_perfetto(stem)
        assert Counter(call[1] for call in paraver.calls) == calls
        assert {name: count for name, count in otf2.entered.items() if name.startswith("MPI_")} == calls
        assert Counter(s.name for s in perfetto.slices if s.source) == calls
        assert (
            len(paraver.messages) == len(perfetto.flows) == otf2.kinds["MPI_IRECV"] + otf2.kinds["MPI_RECV"]
        )
        assert len(paraver.messages) == messages


def test_the_examples_of_the_docs_run(real, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("run").symlink_to(real.folder)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    assert len(examples) >= 2
    for example in examples:
        exec(example, {})
        assert "MPI_Waitall" in capsys.readouterr().out


def test_the_page_works_offline(real, visit):
    page = visit(real.folder / "report.html")
    assert real.name in page.inner_text("h1")
    assert f"{real.name}.c:" in page.inner_text("#clusters")
    assert page.locator("img").count() == 0
    for section in ("scatter", "stages", "load", "traffic"):
        assert page.locator(f"#{section} .js-plotly-plot").count() == 1

    def points():
        return [trace["y"] for trace in traces(page, "scatter")]

    page.get_by_label("Snapshot", exact=True).fill("0")
    first = points()
    page.get_by_label("Next snapshot").click()
    assert page.inner_text("#scatter output").startswith("2 of ")
    assert points() != first

    box = plot_area(page, "timeline")
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 20)
    assert f"{real.name}.c:" in page.inner_text("#timeline .readout")
    page.get_by_label("Colour").select_option("call")
    assert "MPI_Waitall" in page.inner_text("#timeline .legend")
