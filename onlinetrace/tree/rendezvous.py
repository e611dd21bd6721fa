"""The file through which other hosts find the front-end. Whoever can read it can join the job."""

import contextlib
import json
import os
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from onlinetrace.tree.protocol import VERSION

_MAX_BYTES = 65536


class Ticket(NamedTuple):
    """What a host needs to take part. It carries the settings, so that rank 0's win."""

    endpoints: list[str]
    public_key: str
    secret_key: str
    fan_out: int
    interface: str | None


class OtherVersionError(Exception):
    """The front-end speaks another version of the protocol."""


def publish(path: Path, ticket: Ticket) -> None:
    """Write the file whole, with mode 0600, over any that an earlier job left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(prefix=path.name, dir=path.parent)
    try:
        with open(descriptor, "w") as file:
            json.dump({"version": VERSION, **ticket._asdict()}, file)
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise


def look_up(path: Path) -> Ticket | None:
    """The ticket, or None while there is none that only this user could have written and read."""
    try:
        # Opening the folder makes an NFS client forget that it saw no such file.
        os.close(os.open(path.parent, os.O_RDONLY))
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
                return None
            fields = dict(json.loads(file.read(_MAX_BYTES)))
        if (version := fields.pop("version")) != VERSION:
            raise OtherVersionError(f"the front-end speaks protocol {version}, and this host {VERSION}")
        return Ticket(**fields)
    except (OSError, ValueError, TypeError, KeyError):
        return None


def is_withdrawn(path: Path) -> bool:
    """Whether the file is surely gone, and not just out of reach."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def withdraw(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
