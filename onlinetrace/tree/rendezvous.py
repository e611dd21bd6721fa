"""The file through which other hosts find the front-end. Whoever can read it can join the job."""

import contextlib
import json
import os
import socket
import stat
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from onlinetrace import notify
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
            # An inherited NFSv4 ACL overrides the mode that a file is created with.
            with contextlib.suppress(OSError):
                os.fchmod(descriptor, 0o600)
            if flaw := _flaw(os.fstat(descriptor)):
                raise OSError(f"a file in {path.parent} cannot keep the job's key private: {flaw}")
            json.dump({"version": VERSION, **ticket._asdict()}, file)
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise


def look_up(path: Path) -> Ticket | None:
    """The ticket, or None while there is none that only this user could have written and read."""
    try:
        _refresh(path.parent)
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if flaw := _flaw(os.fstat(file.fileno())):
                _refuse(path, flaw)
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


def _flaw(status: os.stat_result) -> str | None:
    if not stat.S_ISREG(status.st_mode):
        return "it is not a plain file"
    if status.st_uid != os.geteuid():
        return f"it belongs to user {status.st_uid}"
    if status.st_mode & 0o077:
        return f"its mode is {stat.S_IMODE(status.st_mode):o}"
    return None


@cache
def _refuse(path: Path, flaw: str) -> None:
    """Cached, so that it is said once."""
    notify.say(
        f"{socket.gethostname()} does not trust {path}: {flaw}. "
        "Give an --output on a file system that keeps files private."
    )


def _refresh(folder: Path) -> None:
    """Opening a folder makes an NFS client forget the names that it found missing there."""
    try:
        os.close(os.open(folder, os.O_RDONLY))
    except FileNotFoundError:
        _refresh(folder.parent)
        os.close(os.open(folder, os.O_RDONLY))
