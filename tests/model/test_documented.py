"""The manual names every field and warning. tests/launch/test_config.py checks the settings."""

import re

import msgspec.inspect as types

from onlinetrace.answers.predict import Prediction
from onlinetrace.model.detail import Detail
from onlinetrace.model.findings import Evidence, Headline
from onlinetrace.model.notices import Notice
from onlinetrace.model.records import Note
from onlinetrace.model.report import Report
from onlinetrace.model.site_names import SiteName
from onlinetrace.report.wording.templates import all_words
from tests.compatibility.released import released
from tests.support.jobs import ROOT

PRIVATE = (
    Evidence,
    Headline,
    Notice,
)  # the data that our sentences are made from; the manual says that it may change


def named(*pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    return set(re.findall(r"`(\w+)(?:\[[^`]*)?`", text))


def fields_of(kind):
    """At any depth."""
    if isinstance(kind, types.StructType):
        fields = () if kind.cls in PRIVATE else kind.fields
        return {name for field in fields for name in (field.name, *fields_of(field.type))}
    inner = [getattr(kind, name, None) for name in ("type", "item_type", "value_type")]
    return {name for part in (*inner, *getattr(kind, "types", ())) if part for name in fields_of(part)}


def test_every_field_is_named():
    fields = {
        name for kind in (Report, Detail, SiteName, Prediction) for name in fields_of(types.type_info(kind))
    }
    assert {"verdict", "gain", "preempted", "own"} <= fields
    assert fields - named("formats.md") == {"findings"}  # the file has its fields beside the others


def test_every_warning_has_words_and_is_named():
    codes = {key.partition("/")[0] for key in all_words()} - {"stage_change"}
    assert {note.name.lower() for note in Note} <= codes
    assert {code for group in released("warning-codes.yaml").values() for code in group} <= codes
    assert codes - named("warnings.md", "recording.md") == set()


def test_few_files_handle_untyped_json():
    sources = (ROOT / "onlinetrace").rglob("*.py")
    untyped = [
        path.name for path in sources if re.search(r"\bJson\b|\[str, (Any|object)\]", path.read_text())
    ]
    assert len(untyped) <= 25, untyped
