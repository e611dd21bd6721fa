"""Folders whose fields have the right types, and values that no run has: an answer or a refusal, never a traceback."""

import json
import random

import pytest

from onlinetrace.cli import compare, scaling, variability
from onlinetrace.errors import InputError
from onlinetrace.store import layout
from tests.compare.synthetic import make, write

FILES = layout.REPORT, layout.DETAIL, layout.SITES
TRIES = 100


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    full = {
        "breakdown": {"compute": 0.9, "off_cpu": 0.01, "onlinetrace": 0.01},
        "functions": [{"name": "force", "share": 0.6, "error": 0.01, "samples": 100}],
        "stages": [{"start": 0, "end": 9, "behaviour": 1}],
    }
    for name, ranks in ("1", 1), ("4", 4), ("2", 2), ("again", 2), ("odd", 2):
        run = make(speeds=[random.Random(name).uniform(0.9, 1.1)] * 4, ranks=ranks, **full)
        write(run, tmp_path / ("repeats" if ranks == 2 else "") / name)
    return tmp_path


def ask(command, words):
    return command.command.main(words.split(), standalone_mode=False)


def slots(holder):
    """Every list, object and number of a document, as its holder and its key there."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, dict | list):
            yield from slots(value)
        if value is not None and not isinstance(value, bool):
            yield holder, key


def senseless(value):
    """Other values of its type."""
    return (0, -1, 10**200, 1e-200, None) if isinstance(value, int | float) else (type(value)(), None)


@pytest.mark.parametrize(
    ("change", "command", "words", "said"),
    [
        ({"elapsed": 0}, compare, "repeats/2 repeats/odd", "has no time to compare yet"),
        ({"elapsed": 1e300}, variability, "repeats", "no run has such figures in `elapsed`"),
        ({"load": None, "compute_time": None}, scaling, "1 repeats/odd", "has no measurements of its ranks"),
        (
            {"breakdown": {"off_cpu": 1e99}},
            compare,
            "repeats repeats",
            "no run has such figures in `breakdown`",
        ),
    ],
)
def test_the_refusal_names_the_run_and_what_is_wrong(runs, change, command, words, said):
    path = runs / "repeats/odd" / layout.REPORT
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"repeats/odd .*{said}"):
        ask(command, words)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (compare, "repeats/odd repeats/2 --fail-slower 5% --strict"),
        (compare, "repeats repeats/odd --fail-if elapsed>1h"),
        (scaling, "1 repeats/odd 4"),
        (scaling, "1 repeats/odd --weak"),
        (variability, "repeats"),
    ],
)
def test_no_figure_gives_a_traceback(runs, capsys, command, words):
    chance, answers = random.Random(words), []
    originals = {name: (runs / "repeats/odd" / name).read_text() for name in FILES}
    for _ in range(TRIES):
        documents = {name: json.loads(text) for name, text in originals.items()}
        holder, key = chance.choice([slot for document in documents.values() for slot in slots(document)])
        holder[key] = chance.choice(senseless(holder[key]))
        for name, document in documents.items():
            (runs / "repeats/odd" / name).write_text(json.dumps(document))
        try:
            ask(command, f"{words} --json")
        except InputError:
            continue
        answers.append(capsys.readouterr().out)
    assert 0 < len(answers) < TRIES
    assert not [answer for answer in answers if "NaN" in answer or "Infinity" in answer]
