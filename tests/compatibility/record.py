"""Writes the JSON files in released/, from the installed package. They are those of commit 694f127.

Run it only to pin more of that release: copy tests/ into a checkout of it, install that, and there run
`python -m tests.compatibility.record`. released/two-hosts is the release's first job of `real_runs`,
with the machine's id and the source's folder taken out.
"""

import json
import tempfile
from pathlib import Path

from tests.compatibility import interface, reading
from tests.compatibility.fields import fields_of
from tests.compatibility.real_runs import documents, real_runs
from tests.compatibility.released import RELEASED


def _write(name, entries):
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    (RELEASED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(scratch, written):
    _write("names", interface.names())
    _write("flags", interface.flags())
    _write("settings", interface.settings())
    _write(
        "folder-fields", fields_of([*written, *documents(reading.ONE_HOST), *documents(reading.TWO_HOSTS)])
    )
    answers = reading.answers(scratch)
    _write("command-fields", fields_of((name, each) for name in answers for each in answers[name]))
    values = reading.headlines(answers)
    for name, folder in reading.FOLDERS.items():
        values |= {f"{name}: {table}": reading.table(folder, table) for table in reading.TABLES}
        values |= {
            f"{name}: {format}": reading.exported(folder, format, scratch / folder.name / format)
            for format in reading.FORMATS
        }
        values[f"{name}: predict"] = reading.predicted(folder)
    _write("values", values)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record(Path(temporary), real_runs(Path(temporary)))
