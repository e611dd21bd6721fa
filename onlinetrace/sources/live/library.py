"""Where the recorder is installed."""

import sys
from pathlib import Path


def recorder_path() -> Path:
    """The library that is preloaded into the application."""
    # An editable install has two folders: the sources, and what was built from them.
    paths = [Path(folder, "libonlinetrace.so") for folder in sys.modules["onlinetrace"].__path__]
    return max(paths, key=Path.exists)
