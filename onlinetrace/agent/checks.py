"""Whether a configuration can work on this host. Nothing here changes anything or runs the user's code."""

import ast
import difflib
import errno
import importlib.util
import os
import socket
import tempfile
from pathlib import Path

from onlinetrace.answers.base import open_base
from onlinetrace.config import AGENT_MEMORY, SMALLEST_RANK_MEMORY, Config
from onlinetrace.errors import InputError
from onlinetrace.sources.live.counters import COUNTERS, is_counter
from onlinetrace.store.layout import FOLDER_BYTES
from onlinetrace.units import format_size

FRONT_END_MEMORY = 300_000_000  # what `doctor` allows for it, on rank 0's host
LONGEST_FOLDER_NAME = 240  # leaves room for the suffix that a taken name gets
# Errors that are the machine's fault: the same options would work on a healthy one.
_MACHINE_FAULTS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.ESTALE),
    *(errno.ENOMEM, errno.EMFILE, errno.ENFILE),
}


class ObstacleError(InputError):
    """We cannot work here, and the user's options are not to blame."""


def is_users_mistake(error: Exception) -> bool:
    """Only a mistake of the user's may stop a job. After any other error, it runs untraced."""
    cause = error.__context__
    return (
        isinstance(error, InputError)
        and not isinstance(error, ObstacleError)
        and not (isinstance(cause, OSError) and cause.errno in _MACHINE_FAULTS)
    )


def check_settings(config: Config) -> None:
    for counter in config.counters:
        if not is_counter(counter):
            nearest = difflib.get_close_matches(counter, COUNTERS, 1, 0)[0]
            raise InputError(f"counters: {counter!r} is not known. The nearest valid name is {nearest!r}.")
    for analysis in config.analyses:
        _check_analysis(analysis)
    if config.network.interface:
        _check_interface(config.network.interface)


def check_folders(config: Config, cwd: Path) -> None:
    if config.signature:
        open_base(config.signature)
    output = config.output or cwd / "onlinetrace"
    fix = "Name another place with --output."
    if not 0 < len(os.fsencode(output.name)) <= LONGEST_FOLDER_NAME:
        raise InputError(f"{output} cannot be the name of a run folder. {fix}")
    existing = next(folder for folder in output.parents if os.path.lexists(folder))
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            file.write(bytes(FOLDER_BYTES))  # a full disk still has room for an empty file
    except OSError as error:
        kind = InputError if config.output else ObstacleError
        raise kind(f"Cannot create a run folder in {existing}: {error.strerror}. {fix}") from None


def memory_per_rank(config: Config, ranks_per_host: int) -> int:
    site = config.site
    if site.memory_per_host is None:
        return site.wanted_per_rank(ranks_per_host)
    share = (site.memory_per_host - AGENT_MEMORY) // ranks_per_host
    if share < SMALLEST_RANK_MEMORY:
        least = AGENT_MEMORY + ranks_per_host * SMALLEST_RANK_MEMORY
        raise InputError(
            f"site.memory_per_host: {format_size(site.memory_per_host)} is too small for {ranks_per_host} "
            f"ranks and their agent. Give at least {least // 10**6} MB."
        )
    return min(share, site.wanted_per_rank(ranks_per_host))


def _check_interface(interface: str) -> None:
    import psutil  # which knows the labels of addresses, such as ib0:0

    known = dict.fromkeys([*(name for _, name in socket.if_nameindex()), *psutil.net_if_addrs()])
    if interface not in known:
        raise InputError(
            f"network.interface: {socket.gethostname()} has no {interface!r}. It has {', '.join(known)}."
        )


def _check_analysis(analysis: str) -> None:
    source, _, name = analysis.rpartition(":")
    is_file = source.endswith(".py")
    if not name.isidentifier() or not (is_file or all(part.isidentifier() for part in source.split("."))):
        raise InputError(f"analyses: {analysis!r} must look like FILE.py:Class or module:Class.")
    if not is_file:
        if importlib.util.find_spec(source.partition(".")[0]) is None:
            raise InputError(
                f"analyses: {source!r} is not installed beside onlinetrace, and PYTHONPATH is not used. "
                "Install it there, or name its file: FILE.py:Class."
            )
        return
    try:
        tree = ast.parse(Path(source).read_bytes(), source)
    except OSError as error:
        raise InputError(f"analyses: cannot read {source}: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"analyses: {source} is not valid Python: {error}.") from None
    classes = [node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    imported = [node.asname or node.name for node in ast.walk(tree) if isinstance(node, ast.alias)]
    assigned = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    if not {name, "*"} & {*classes, *imported, *assigned}:
        raise InputError(f"analyses: {source} has no class {name}. It has: {', '.join(classes) or 'none'}.")
