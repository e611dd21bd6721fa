"""The formats that `export` offers. Adding one is a module with a `write`, and a line here."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from onlinetrace.export.excerpt import Excerpt


class Format(NamedTuple):
    module: str
    main_file: str  # what follows the stem in the name of the file to open
    open_with: str
    opens_gzip: bool

    def write(self, excerpt: "Excerpt", stem: Path, compress: bool, done: Callable[[float], None]) -> None:
        """Write files whose names begin with `stem`, calling `done` with the fraction written."""
        import_module(f"{__package__}.{self.module}").write(excerpt, stem, compress, done)


FORMATS = {
    "paraver": Format("paraver.writer", ".prv", "wxparaver {}", opens_gzip=True),
    "otf2": Format("otf2.writer", "/traces.otf2", "vampir {}", opens_gzip=False),
    "perfetto": Format("perfetto", ".pftrace", "open {} in ui.perfetto.dev", opens_gzip=True),
}
