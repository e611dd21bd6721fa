"""Whether a configuration can work on this host. Nothing here changes anything or runs the user's code."""

import ast
import difflib
import importlib.util
import os
import socket
import tempfile
from pathlib import Path

from onlinetrace.analyses.answers.base import open_base
from onlinetrace.buffers.counters import COUNTERS, is_counter
from onlinetrace.config import SMALLEST_RANK_MEMORY, Config
from onlinetrace.errors import InputError
from onlinetrace.units import format_size

# What site.memory_per_host sets aside for the agent itself; see docs/figures/launch.md.
AGENT_MEMORY = 200_000_000
FRONT_END_MEMORY = 300_000_000
LONGEST_FOLDER_NAME = 240  # leaves room for the suffix that a taken name gets


def check_settings(config: Config) -> None:
    for counter in config.counters:
        if not is_counter(counter):
            nearest = difflib.get_close_matches(counter, COUNTERS, 1, 0)[0]
            raise InputError(f"counters: {counter!r} is not known. The nearest valid name is {nearest!r}.")
    for analysis in config.analyses:
        _check_analysis(analysis)
    interfaces = [name for _, name in socket.if_nameindex()] if config.network.interface else []
    if interfaces and config.network.interface not in interfaces:
        raise InputError(
            f"network.interface: {socket.gethostname()} has no {config.network.interface!r}. "
            f"It has {', '.join(interfaces)}."
        )


def check_folders(config: Config, cwd: Path) -> None:
    if config.signature:
        open_base(config.signature)
    output = config.output or cwd / "onlinetrace"
    fix = "Name another place with --output."
    if not output.name or max(len(os.fsencode(part)) for part in output.parts) > LONGEST_FOLDER_NAME:
        raise InputError(f"{output} cannot be the name of a run folder. {fix}")
    if not f"{output}{cwd}".isprintable():
        raise InputError(
            f"{str(output)!r} or the working folder has a character that is not text. Rename it."
        )
    existing = next(folder for folder in output.parents if os.path.lexists(folder))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"Cannot create a run folder in {existing}: {error.strerror}. {fix}") from None


def memory_per_rank(config: Config, ranks_per_host: int) -> int:
    site = config.site
    if site.memory_per_host is None:
        return site.memory_per_rank
    share = (site.memory_per_host - AGENT_MEMORY) // ranks_per_host
    if share < SMALLEST_RANK_MEMORY:
        least = AGENT_MEMORY + ranks_per_host * SMALLEST_RANK_MEMORY
        raise InputError(
            f"site.memory_per_host: {format_size(site.memory_per_host)} is too small for {ranks_per_host} "
            f"ranks and their agent. Give at least {least // 10**6} MB."
        )
    return min(share, site.memory_per_rank)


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
