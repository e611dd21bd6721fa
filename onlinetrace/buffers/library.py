"""Where the recorder is installed."""

from pathlib import Path

import onlinetrace


def recorder_path() -> Path:
    """The library that is preloaded into the application."""
    # An editable install has two folders: the sources, and what was built from them.
    paths = [Path(folder, "libonlinetrace.so") for folder in onlinetrace.__path__]
    return max(paths, key=Path.exists)
