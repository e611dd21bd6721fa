"""The manual names every field and warning. tests/launch/test_config.py checks the settings."""

import ast
import re

from onlinetrace.model.old_report import Fields
from onlinetrace.model.records import Note
from tests.compatibility.released import released
from tests.support.jobs import ROOT

# The ways in which a code is written other than as a key in a dictionary's braces.
SPELT = re.compile(
    r"""(?:found|warnings)\["(\w+)"\]\ =\ [(f"]
    | (?:(?<!log\.)warning|_note)\(\s*"(\w+)",
    | "code":\ "(\w+)",\ "message"
    """,
    re.VERBOSE,
)


def named(*pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    return set(re.findall(r"`(\w+)(?:\[\])?`", text))


def holders(node):
    """The parts of it whose dictionaries are messages by code."""
    match node:
        case ast.FunctionDef(name=name, returns=ast.Subscript() as returns) if "warnings" in name:
            results = (line for line in node.body if ast.unparse(line).startswith(("found =", "return ")))
            return results if ast.unparse(returns) == "dict[str, str]" else []
        case ast.Call(func=ast.Attribute(attr="warn")):
            return [node]
        case ast.Assign(targets=[target]) if "warnings" in ast.unparse(target):
            return [node]
    return []


def codes_in(source):
    parts = (
        part for node in ast.walk(ast.parse(source)) for each in holders(node) for part in ast.walk(each)
    )
    keys = (key for part in parts if isinstance(part, ast.Dict) for key in part.keys)
    literal = {key.value for key in keys if isinstance(key, ast.Constant)} - {"code", "message"}
    return literal | {"".join(groups) for groups in SPELT.findall(source)}


def test_every_field_of_the_report_is_named():
    assert Fields.__annotations__.keys() - named("formats.md") == set()


def test_every_warning_is_named():
    sources = (path.read_text() for path in (ROOT / "onlinetrace").rglob("*.py"))
    codes = {
        code for source in sources if "warning" in source or "warn(" in source for code in codes_in(source)
    }
    codes |= {note.name.lower() for note in Note}
    known = {code for group in released("warning-codes.yaml").values() for code in group}
    assert known - codes == set(), "the search misses a way of writing a code"
    assert codes - named("warnings.md", "recording.md") == set()
