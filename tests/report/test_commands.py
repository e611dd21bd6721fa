import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from rich.console import Console

from onlinetrace.errors import InputError
from onlinetrace.model.work import Cluster
from onlinetrace.report import live, summary, terminal, words
from onlinetrace.report.contents_table import outline
from onlinetrace.report.sections import cluster_colour, cluster_colours
from onlinetrace.store import format1, layout
from onlinetrace.store.folder import RunFolder
from tests.report.pages import LOAD, invoke, stored
from tests.support.jobs import CLI, run
from tests.support.made_run import edit


def running(folder, age=0):
    edit(
        folder / layout.REPORT,
        state="running",
        updated=(datetime.now(UTC) - timedelta(seconds=age)).isoformat(),
    )


def test_a_piped_report_is_plain_and_users_text_stays_text(made):
    message = "[bold red]x[/] :smile: \x1b[2J " + "long " * 100 + "end"
    edit(made / layout.REPORT, warnings=[{"code": "odd", "message": message}])
    text = run([CLI, "report", made, "--all"], env={"FORCE_COLOR": "1"}).stdout
    short = run([CLI, "report", made], env={"FORCE_COLOR": "1"}).stdout
    assert "\x1b" not in text + short and "[bold red]x[/] :smile: " in short
    assert message.replace("\x1b", "\\x1b") in text
    assert "1             63.4%  16,000  500 µs  ring.c:1\n" in text


def test_report_needs_no_heavy_library_and_no_unicode(made):
    result = run(
        [sys.executable, "-X", "importtime", CLI, "report", made, "--all"], env={"PYTHONIOENCODING": "koi8-r"}
    )
    assert "500 ?s" in result.stdout
    assert not {"numpy", "pyarrow"} & set(result.stderr.split())


def test_a_closed_pipe_ends_a_command_quietly(made):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([CLI, "report", made], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""


def test_help_lists_every_command():
    listed = invoke("--help").output
    assert all(
        f"\n  {name} " in listed for name in ("report", "watch", "capture", "export", "doctor", "predict")
    )
    assert invoke("--version").output.startswith("onlinetrace 0.")


def test_bad_input_exits_with_2_and_no_traceback(tmp_path):
    result = run([CLI, "report", tmp_path / "nowhere"], check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"onlinetrace: {tmp_path}/nowhere is not a folder")


DAMAGE = {
    "has no report.json": lambda run: (run / layout.REPORT).unlink(),
    "report.json is damaged": lambda run: (run / layout.REPORT).write_text('{"format": 1, "sta'),
    "is damaged": lambda run: edit(run / layout.REPORT, clusters=[{"id": "one"}], calls=7),
    "Cannot read .*manifest.json": lambda run: (run / layout.MANIFEST).unlink(),
    "from a newer onlinetrace": lambda run: edit(run / layout.REPORT, format=format1.FORMAT + 1),
}


@pytest.mark.parametrize("cause", DAMAGE)
@pytest.mark.parametrize("command", ["report", "watch", "export"])
def test_a_folder_that_cannot_be_read_gets_its_cause_named(made, command, cause):
    DAMAGE[cause](made)
    options = ["--format", "paraver", "--output", made / "out"] if command == "export" else []
    with pytest.raises(InputError, match=cause):
        invoke(command, made, *options)


def test_a_killed_job_is_shown_as_interrupted_and_still_exports(made):
    running(made, age=3600)
    assert "interrupted after 4 s" in invoke("watch", made).output
    assert json.loads(invoke("report", made, "--json").output)["state"] == "interrupted"
    assert "region-2.prv" in invoke("export", made, "--format", "paraver", "--output", made / "out").output
    with pytest.raises(InputError, match="is interrupted"):
        invoke("capture", made)


def test_what_is_not_known_is_a_dash(made):
    efficiency = {"parallel": 0.5, "load_balance": 0.625, "communication": 0.8, "serialisation": None}
    edit(made / layout.REPORT, efficiency=efficiency, verdict=None, hang=None)
    lines = invoke("report", made, "--all").output.splitlines()
    assert [line.split()[-1] for line in lines if "─" in line] == ["62.5%", "80.0%", "-", "-"]


def test_our_own_delay_is_an_estimate_apart_from_the_losses(made):
    assert "racing" not in invoke("report", made, "--all").output
    cost = {"recorder_time": 0.02, "helper_cpu_time": 0.9, "memory_per_host": 80_000_000}
    loss = {"kind": "transfer", "share": 0.1, "gain": 0.1, "text": "Waiting."}
    edit(made / layout.REPORT, overhead=cost, verdict={"sentence": "Slow.", "losses": [loss]})
    old = invoke("report", made, "--all").output
    assert ("900 ms of CPU" in old, "estimated" in old, "limit" in old) == (True, False, False)
    edit(made / layout.REPORT, overhead=cost | {"slowdown": 0.004, "limit": 0.0025, "skipped": ["outliers"]})
    text = invoke("report", made, "--all").output
    assert "\n  Tracing lengthened the run by an estimated 0.4%." in text.partition("\n\n")[0]
    assert "within the limit:\n  - some slow iterations\n  The limit (--overhead) is 0.25% of the run" in text


def test_a_drifting_stage_shows_both_its_ends(made):
    first, second = stored(made / layout.REPORT)["stages"]
    first["drift"], second["drift"] = {"first": 0.002, "last": 0.01}, {"first": 0.5, "last": 0.05}
    edit(made / layout.REPORT, stages=[first, second])
    text = invoke("report", made, "--all").output
    assert "in stage 2, an iteration shrinks from 500 ms to 50 ms." in text
    assert " 2 ms to 10 ms\n" in text
    edit(made / layout.REPORT, stages=[first])
    closing = summary.closing_lines(RunFolder(made).report, made)
    assert "The run does the same throughout; an iteration grows from 2 ms to 10 ms." in closing


def test_a_stages_iteration_is_the_mean_of_the_windows_that_the_page_plots(made):
    stage = {"start": 0.5, "end": 3, "behaviour": 1, "iteration_time": 0.0174}
    edit(made / layout.REPORT, stages=[stage])
    windows = stored(made / layout.DETAIL)["windows"]
    times = (None, 0.02, 0.03, 1.0)
    edit(
        made / layout.DETAIL, windows=[w | {"iteration_time": t} for w, t in zip(windows, times, strict=True)]
    )
    assert " 24 ms\n" in invoke("report", made, "--all").output
    (made / layout.DETAIL).unlink()
    assert " 17.4 ms\n" in terminal.plain(outline(RunFolder(made)).values())


def test_figures_of_only_a_part_of_a_stage_say_so(made):
    breakdown = {"compute": 0.937, "onlinetrace": 0.063}
    stages = [
        stage | {"breakdown": breakdown, "load": LOAD | {"elapsed": measured}}
        for stage, measured in zip(stored(made / layout.REPORT)["stages"], (0.3, 0.9), strict=True)
    ]
    edit(
        made / layout.REPORT,
        stages=stages,
        breakdown=breakdown,
        load=LOAD,
        overhead={"slowdown": 0.07},
    )
    text = terminal.plain(outline(RunFolder(made)).values())
    assert "are from only 300 ms of stage 1.\n" in text
    assert "by an estimated 7.0%, and took 6.3% of the ranks' time." in text


def test_with_threads_the_first_efficiency_is_the_verdicts(made):
    factors = {"parallel": 0.37, "serialisation": 0.37, "load_balance": 1, "scheduling": 1}
    times = {"threads": 2, "thread_time": 100, "useful": 37, "serial": 63, "imbalance": 0, "runtime": 0}
    edit(made / layout.REPORT, efficiency={"parallel": 0.99, "hybrid": 0.36, "openmp": factors}, openmp=times)
    tables = outline(RunFolder(made))["efficiency"].tables
    assert [table.rows[0] for table in tables] == [["Over all threads", "36.0%"], ["Between ranks", "99.0%"]]


def test_long_commands_keep_the_words_in_which_they_differ():
    common = "lmp -in examples/workloads/lammps-phases.in -log none -screen none -var cells 8 -var steps"
    commands = [f"{common} 1500 on 2 ranks", f"{common} 5000 on 2 ranks"]
    assert words.told_apart(commands, 80) == ["lmp … -var steps 1500 …", "lmp … -var steps 5000 …"]
    assert words.told_apart(commands, 200) == commands
    assert words.told_apart([common, common], 12) == ["lmp -in exa…"] * 2


def test_a_running_job_without_answers_says_when_they_come(made):
    running(made)
    edit(made / layout.REPORT, efficiency=None, verdict=None)
    text = invoke("report", made).output
    assert "21.1% of their time in MPI" in text
    assert "at the latest when the job ends" in text


def test_watch_fits_a_small_screen_and_keeps_the_verdict(made):
    console = Console(width=80, height=14)
    text = terminal.plain(outline(RunFolder(made)).values())
    with console.capture() as screen:
        console.print(live.fitted(RunFolder(made), console))
    assert len(screen.get().splitlines()) <= 14 < len(text.splitlines())
    assert "21.1% of their time in MPI" in screen.get()
    assert ("Clusters" in screen.get(), "MPI calls" in screen.get()) == (True, False)


def test_a_capture_that_is_not_answered_is_withdrawn(made):
    running(made)
    result = invoke("capture", made, "--wait", "300 ms")
    assert (result.exit_code, "did not answer within 300 ms" in result.stderr) == (1, True)
    assert not (made / layout.CAPTURE_REQUEST).exists()


def test_a_capture_that_fails_says_why(made):
    def front_end():
        while not (made / layout.CAPTURE_REQUEST).exists():
            threading.Event().wait(0.01)
        edit(made / layout.REPORT, warnings=[{"code": "capture_failed", "message": "The budget is spent."}])
        (made / layout.CAPTURE_REQUEST).unlink()

    running(made)
    threading.Thread(target=front_end, daemon=True).start()
    result = invoke("capture", made)
    assert (result.exit_code, result.stderr) == (1, "onlinetrace: The budget is spent.\n")


def test_a_regions_line_says_what_was_given_up(made):
    region = replace(RunFolder(made).region(1), stable=False, reduced=["fewer_ranks"], bytes=12_345)
    assert summary.region_line(region) == (
        "kept region 1 (behaviour 1): 1.000-1.006 s, 6 iterations, 4 ranks, 12.3 kB, error 0.20 points; "
        "not all ranks fit the budget; the run had not settled"
    )


def test_long_cpp_names_lose_only_their_outer_scopes():
    assert words.code("md::Comm::forward to md::Comm::reverse") == "Comm::forward to reverse"
    assert words.code("a::b::Comm::forward to a::Pair::~Pair") == "Comm::forward to Pair::~Pair"
    assert words.code("solve.f90:120-188") == "solve.f90:120-188"


def test_a_small_cluster_never_has_a_large_ones_colour():
    colours = cluster_colours(
        [Cluster(id, 0.01, 1, 1.0, previous=1, site=2) for id in (13, 1, *range(20, 40))]
    )
    assert colours[13] == cluster_colour(13) == cluster_colour(1) != colours[1]
    assert list(colours.values()).count(colours[1]) == 1
    assert len(set(colours.values())) == 13
