"""Tells a trace's format from its first bytes."""

import re
from pathlib import Path

from onlinetrace.config import Config
from onlinetrace.errors import InputError
from onlinetrace.sources.imports.files import blocks
from onlinetrace.sources.imports.trace import Progress, Trace

_IN_FOLDER = (".otf2", ".prv", ".prv.gz", ".json", ".json.gz")


def open_trace(paths: list[Path], config: Config, done: Progress) -> Trace:
    """A folder stands for the traces in it. Paraver's `.pcf` and `.row` are found beside the trace."""
    files = [
        file for path in paths for file in _traces_in(path) if file.suffix.lower() not in (".pcf", ".row")
    ]
    if not files:
        raise InputError(f"{paths[0]} holds no trace. Give the .prv, .otf2 or .json file.")
    formats = {_format(file) for file in files}
    if formats == {"kineto"}:
        from onlinetrace.sources.imports.kineto.reader import open_kineto

        return open_kineto(files, config, done)
    if len(files) > 1:
        raise InputError(f"{files[0]} and {files[1]} are not of one job. Import them one at a time.")
    if formats == {"paraver"}:
        from onlinetrace.sources.imports.paraver.reader import open_paraver

        return open_paraver(files[0], config, done)
    from onlinetrace.sources.imports.otf2.reader import open_otf2

    return open_otf2(files[0], config, done)


def _traces_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.name.lower().endswith(_IN_FOLDER))


def _format(path: Path) -> str:
    first = next(blocks(path, size=512), b"")
    if first.lstrip().lower().startswith(b"#paraver"):
        return "paraver"
    if re.match(rb"\s*(\[\s*)?\{", first):
        return "kineto"
    if b"OTF2" in first[:16]:
        return "otf2"
    if first[257:262] == b"ustar" or first.startswith(b"PK"):
        raise InputError(f"{path} is an archive. Unpack it, and give the files in it.")
    raise InputError(
        f"{path} {'does not begin as a trace does' if first else 'is empty'}. Give Paraver's .prv, OTF2's .otf2 or "
        "the JSON of PyTorch's profiler."
    )
