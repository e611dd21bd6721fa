"""Where the recorder is installed."""

from importlib.resources import files
from pathlib import Path


def recorder_path() -> Path:
    """The library that is preloaded into the application."""
    return Path(str(files("onlinetrace") / "libonlinetrace.so"))
