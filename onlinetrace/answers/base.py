"""Checks the base run of a signature. Nothing here imports NumPy, so that the job starts at once."""

from pathlib import Path

from onlinetrace.errors import InputError
from onlinetrace.store.folder import RunFolder


def open_base(path: Path) -> RunFolder:
    """The folder of a finished run, or an InputError."""
    base = RunFolder(path)
    if (state := base.report.state) != "finished":
        raise InputError(
            f"{path} cannot be a signature: its job is {state}, so its phases were not "
            "counted to the end. Give the folder of a finished run."
        )
    if not base.detail.edges or not base.sites:
        raise InputError(
            f"{path} cannot be a signature: it holds no MPI calls. Give the folder of another run."
        )
    return base
