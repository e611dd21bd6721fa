"""The names, flags, settings, variables and warning codes of the release. Additions pass."""

import ast
import re
from pathlib import Path

import pytest

import onlinetrace
from onlinetrace.agent import trouble
from onlinetrace.model import records
from tests.compatibility import interface
from tests.compatibility.released import released
from tests.support.jobs import RUN, run


@pytest.mark.parametrize("part", ["names", "flags", "settings"])
def test_what_was_released_still_works(part):
    assert interface.broken(released(f"{part}.json"), getattr(interface, part)()) == {}


@pytest.mark.parametrize(
    ("before", "after", "works"),
    [
        ({"parameters": ["a"]}, {"parameters": ["a", "b=1", "*, c=2", "**more"]}, True),
        ({"parameters": ["a"]}, {"parameters": ["b"]}, False),
        ({"parameters": ["a"]}, {"parameters": ["a", "*, b"]}, False),
        ({"parameters": ["a=1"]}, {"parameters": ["*, a=1"]}, False),
        ({"abstract": ["leaf"]}, {"abstract": ["leaf", "end"]}, False),
        ({"bases": ["InputError"]}, {"bases": ["Exception"]}, False),
        ({"choices": ["otf2"]}, {"choices": ["otf2", "csv"]}, True),
        ({"required": True}, {"required": False}, True),
        ({"required": False}, {"required": True}, False),
        ({"repeats": True}, {"repeats": False}, False),
        ({"takes": "nothing"}, {"takes": "a value"}, False),
        ({"takes": "nothing"}, {}, False),
    ],
)
def test_only_a_change_that_callers_survive_passes(before, after, works):
    assert (interface.broken({"entry": before}, {"entry": after}) == {}) == works


def test_a_new_required_flag_breaks_only_a_released_command():
    before = {"onlinetrace report --help": {}}
    added = {key: {"required": True} for key in ["onlinetrace report --to", "onlinetrace new --to"]}
    assert list(interface.broken(before, before | added)) == ["onlinetrace report --to"]


def test_every_warning_code_is_still_in_the_source():
    """Few can be provoked in a short run. A code that is also another word, such as `hang`, always passes."""
    words = {
        node.value
        for file in Path(onlinetrace.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant)
    }
    words |= {note.name.lower() for note in records.Note}
    assert [
        code for codes in released("warning-codes.yaml").values() for code in codes if code not in words
    ] == []


def test_onlinetrace_disable_skips_every_released_flag():
    flags = [
        [name.split()[1], "value"] if entry["takes"] == "a value" else [name.split()[1]]
        for name, entry in released("flags.json").items()
        if name.startswith("onlinetrace-run")
    ]
    said = run(
        [RUN, *(word for flag in flags for word in flag), "env"], env={"ONLINETRACE_DISABLE": "1"}
    ).stdout
    assert "ONLINETRACE_DISABLE=1" in said and "ONLINETRACE_RECORDER" not in said


def test_the_application_sees_onlinetrace_recorder(tmp_path):
    assert re.search("^ONLINETRACE_RECORDER=.", run([RUN, "env"], cwd=tmp_path).stdout, re.MULTILINE)


@pytest.mark.parametrize("debug", ["", "1"])
def test_onlinetrace_debug_shows_a_traceback(monkeypatch, capfd, debug):
    monkeypatch.setenv("ONLINETRACE_DEBUG", debug)
    monkeypatch.setattr(trouble, "_said", set())
    with trouble.survived("a test"):
        raise ValueError("planted")
    said = capfd.readouterr().err
    assert "planted" in said and ("Traceback" in said) == bool(debug)
