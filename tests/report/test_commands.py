import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from rich.console import Console

from onlinetrace.cli.main import commands
from onlinetrace.errors import InputError
from onlinetrace.report import live, summary, terminal, words
from onlinetrace.report.sections import cluster_colour, cluster_colours
from onlinetrace.report.story import story
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from tests.support.jobs import CLI, run
from tests.support.made_run import edit


def invoke(*arguments):
    return CliRunner().invoke(commands, [str(word) for word in arguments], catch_exceptions=False)


def running(folder, age=0):
    edit(
        folder / layout.REPORT,
        state="running",
        updated=(datetime.now(UTC) - timedelta(seconds=age)).isoformat(),
    )


def test_a_piped_report_is_plain_and_users_text_stays_text(made):
    message = "[bold red]x[/] :smile: \x1b[2J " + "long " * 100 + "end"
    edit(made / layout.REPORT, warnings=[{"code": "odd", "message": message}])
    text = run([CLI, "report", made], env={"FORCE_COLOR": "1"}).stdout
    assert "\x1b" not in text
    assert message.replace("\x1b", "\\x1b") in text
    assert "1             63.4%  16,000  500 µs  ring.c:1\n" in text


def test_report_needs_no_heavy_library_and_no_unicode(made):
    result = run(
        [sys.executable, "-X", "importtime", CLI, "report", made], env={"PYTHONIOENCODING": "koi8-r"}
    )
    assert "500 ?s" in result.stdout
    assert not {"numpy", "pyarrow", "pydantic"} & set(result.stderr.split())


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
    "from a newer onlinetrace": lambda run: edit(run / layout.REPORT, format=layout.FORMAT + 1),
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
    edit(made / layout.REPORT, efficiency=efficiency, verdict=None, phases=None, waiting=None, hang=None)
    lines = invoke("report", made).output.splitlines()
    assert [line.split()[-1] for line in lines if "─" in line] == ["62.5%", "80.0%", "-", "-"]


def test_a_hang_comes_first(made):
    edit(made / layout.REPORT, hang={"lines": ["Nothing has moved for 40 s."]})
    assert invoke("report", made).output.startswith("The job hangs\n  Nothing has moved for 40 s.\n")


def test_watch_fits_a_small_screen_and_keeps_the_verdict(made):
    console = Console(width=80, height=14)
    text = terminal.plain(story(RunFolder(made)).values())
    with console.capture() as screen:
        console.print(live.fitted(story(RunFolder(made)), console))
    assert len(screen.get().splitlines()) <= 14 < len(text.splitlines())
    assert "21.1% of their time in MPI" in screen.get()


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
    region = RunFolder(made).region(1) | {"stable": False, "reduced": ["fewer_ranks"], "bytes": 12_345}
    assert summary.region_line(region) == (
        "kept region 1 (behaviour 1): 1.000-1.006 s, 6 iterations, 4 ranks, 12.3 kB, error 0.20 points; "
        "not all ranks fit the budget; the run had not settled"
    )


def test_long_cpp_names_lose_only_their_outer_scopes():
    assert words.code("md::Comm::forward to md::Comm::reverse") == "Comm::forward to reverse"
    assert words.code("a::b::Comm::forward to a::Pair::~Pair") == "Comm::forward to Pair::~Pair"
    assert words.code("solve.f90:120-188") == "solve.f90:120-188"


def test_a_small_cluster_never_has_a_large_ones_colour():
    colours = cluster_colours([{"id": id} for id in (13, 1, *range(20, 40))])
    assert colours[13] == cluster_colour(13) == cluster_colour(1) != colours[1]
    assert list(colours.values()).count(colours[1]) == 1
    assert len(set(colours.values())) == 13
