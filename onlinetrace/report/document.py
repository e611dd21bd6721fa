"""An offline HTML file: a fixed template, the plotting library, and data.

The data is JSON, and the scripts put its strings on the page as text only.
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template

from onlinetrace.errors import InputError
from onlinetrace.report.sections import PALETTE, Section
from onlinetrace.store import format1, layout

_WEB = Path(__file__).with_name("web")
_COMMON = ("elements.js", "tables.js", "plots.js", "place.js", "page.js")


def check_page_name(path: Path) -> None:
    """For the file that `--html` names."""
    if (path.parent / layout.REPORT).exists() and path.name in (layout.PAGE, layout.REPORT):
        raise InputError(f"{path} belongs to a run. Give another name for the page.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html takes the page's file name, such as page.html, but got {path}.")


def save(path: Path, content: bytes, fix: str = "Give another place for the page.") -> None:
    """For a file that the user named."""
    try:
        layout.replace_file(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. {fix}") from None


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    """A page that has only sections."""
    data = {"title": title, "sections": list(sections)}
    save(path, document({"data": encoded(data)}))


def plot_text(text: str) -> str:
    """For users' text in a figure, because Plotly reads a few HTML tags in its labels."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def encoded(value: object) -> bytes:
    """JSON that is safe inside a script element."""
    return format1.encoded(value).replace(b"<", b"\\u003c")


def document(blocks: dict[str, bytes], scripts: Iterable[str] = (), live: bool = False) -> bytes:
    """`blocks` are `encoded`, by name. `scripts` are files of web/, to run after the common ones.

    Only a live page may load other files.
    """
    page = Template((_WEB / "page.html").read_text("utf-8")).substitute(
        sources=" 'self' file:" if live else "",
        style=(_WEB / "page.css").read_text("utf-8"),
        script="\n".join((_WEB / name).read_text("utf-8") for name in (*_COMMON, *scripts)),
        start="follow()" if live else 'draw(readBlock("data"))',
    )
    head, tail = page.encode().split(b"<!-- data -->")
    parts = [head]
    for name, content in {"palette": encoded(PALETTE), **blocks, "plotly": _plotly().read_bytes()}.items():
        parts += [b'<script type="text/plain" id="%s">' % name.encode(), content, b"</script>\n"]
    return b"".join([*parts, tail])


def _plotly() -> Path:
    """Made by the build. An editable installation keeps built files in a folder apart from the source."""
    for folder in sys.modules["onlinetrace"].__path__:
        if (path := Path(folder, "plotly.packed")).exists():
            return path
    raise InputError("This installation of onlinetrace lacks plotly.packed. Install it again, with pip.")
