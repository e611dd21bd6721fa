"""One offline HTML file: a fixed template, the plotting library, and data.

The data is JSON, and the scripts put its strings on the page as text only.
"""

import base64
import html
import json
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from string import Template

from onlinetrace.errors import InputError
from onlinetrace.report.sections import PALETTE, Section
from onlinetrace.store.layout import Json, replace_file

_WEB = Path(__file__).with_name("web")


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    """A page that has only sections."""
    try:
        replace_file(path, document({"title": title, "sections": [as_json(section) for section in sections]}))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another place for the page.") from None


def plot_text(text: str) -> str:
    """For users' text in a figure, because Plotly reads a few HTML tags in its labels."""
    return html.escape(text, quote=False)


def as_json(section: Section) -> Json:
    return vars(section) | {"tables": [vars(table) for table in section.tables if table.rows]}


def document(data: Json, scripts: tuple[str, ...] = (), blocks: Sequence[bytes] = ()) -> bytes:
    """`scripts` are files of web/ to run after the common ones; `blocks` come from `data_block`."""
    head, tail = _template(scripts)
    return b"".join([head, data_block("data", {"palette": PALETTE, **data}), *blocks, tail])


def data_block(name: str, value: object) -> bytes:
    text = json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>\n'.encode()


def packed(data: bytes) -> str:
    """What `unpack` in web/page.js reads. The fastest level, because the front-end pays for it."""
    return base64.b64encode(zlib.compress(data, 1)).decode()


@cache
def _template(scripts: tuple[str, ...]) -> tuple[bytes, bytes]:
    page = Template((_WEB / "page.html").read_text("utf-8")).substitute(
        style=(_WEB / "page.css").read_text("utf-8"),
        plotly=packed(_plotly().read_bytes()),
        script="\n".join((_WEB / name).read_text("utf-8") for name in ("page.js", *scripts)),
    )
    head, tail = page.encode().split(b"<!-- data -->")
    return head, tail


def _plotly() -> Path:
    """Found without importing the package, which would cost the front-end time and memory."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'plotly'")
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"
