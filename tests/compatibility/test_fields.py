"""The JSON fields of the release, against what real jobs and commands write today. Additions pass."""

import pytest

from tests.compatibility import reading
from tests.compatibility.fields import broken, fields_of
from tests.compatibility.real_runs import real_runs
from tests.compatibility.released import released

# These depend on how busy the machine is, and on what its kernel lets us count.
BY_CHANCE = (
    "report.json.clusters[].counters.",
    "report.json.context.disturbances[]",
    "report.json.context.metrics.",
    "report.json.phases[].previous",
)


def test_real_jobs_write_every_released_field(tmp_path):
    assert broken(released("folder-fields.json"), fields_of(real_runs(tmp_path)), BY_CHANCE) == {}


def test_the_commands_print_every_released_field_and_figure(tmp_path):
    answers = reading.answers(tmp_path)
    found = fields_of((name, each) for name in answers for each in answers[name])
    assert broken(released("command-fields.json"), found) == {}
    expected = released("values.json")
    # The first pair is of two different programs, for which the release gave a speed-up that meant nothing.
    expected = expected | {"compare": [None, *expected["compare"][1:]]}
    for command, figures in reading.headlines(answers).items():
        assert figures == pytest.approx(expected[command])


@pytest.mark.parametrize(
    ("change", "faults"),
    [
        ({"new": 1, "time": 2}, []),
        ({"count": 1.5, "time": "2 s"}, ["x.count", "x.time"]),
        ({"time": None}, ["x.time"]),
        ({"rows": []}, ["x.rows[]", "x.rows[].id"]),
        ({"rows": [{"number": 1}]}, ["x.rows[].id"]),
        ({"rare": []}, []),
        ({"rare": [{"id": None}]}, []),
        ({"rare": [{"number": 1}]}, ["x.rare[].id"]),
        ({"rare": [{"id": "1"}]}, ["x.rare[].id"]),
    ],
)
def test_a_removal_a_new_name_or_another_type_is_noticed(change, faults):
    before = {"count": 1, "time": 1.5, "rows": [{"id": 1}], "rare": [{"id": 1}]}
    assert (
        list(broken(fields_of([("x", before)]), fields_of([("x", before | change)]), ["x.rare[]"])) == faults
    )
