"""Turns another tool's trace into a run folder, by showing it to the analysis as if it were running."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from onlinetrace import config_file, notify
from onlinetrace.config import AGENT_MEMORY, Config
from onlinetrace.errors import InputError
from onlinetrace.job import Job, without_secrets
from onlinetrace.model.measured import ImportedFrom
from onlinetrace.online.controller import Controller
from onlinetrace.online.local import FileTree
from onlinetrace.online.regions.root import Regions
from onlinetrace.online.stages.root import StageFinder
from onlinetrace.online.stages.tracker import IterationTracker
from onlinetrace.report.page import Page
from onlinetrace.sources.imports.formats import open_trace
from onlinetrace.store import layout
from onlinetrace.store.create import create
from onlinetrace.store.folder import RunFolder
from onlinetrace.structure import interval

_BACKLOG_MEMORY = 300_000_000  # one host has all ranks, and no application needs the memory
_SHORTEST_WINDOW = 0.05  # seconds, of a trace whose loop has too few iterations for the usual windows


class _Hindsight(NamedTuple):
    """What one reading of the trace has learnt for the next."""

    full: bool  # every event may still fit the budget
    loop: IterationTracker | None = None  # one that was found too late to keep its iterations


def import_trace(files: list[Path], output: Path, config: Config, done: Callable[[float], None]) -> None:
    """A trace is read again if it turns out not to fit the budget, or to have a loop that was found too late."""
    try:
        if output.exists() and any(output.iterdir()):
            raise InputError(f"{output} is not empty, and nothing is overwritten. Give another --output.")
        output.parent.mkdir(parents=True, exist_ok=True)
        known: _Hindsight | None = _Hindsight(full=True)
        while known:
            with tempfile.TemporaryDirectory(prefix=".onlinetrace-", dir=output.parent) as scratch:
                path, used = create(Path(scratch) / "run"), replace(config, full=known.full)
                with notify.only_to_log(path / layout.LOG):
                    known = _analyse(files, path, config, known, done)
                if not known:
                    layout.replace_file(path / layout.CONFIG, config_file.dump(used).encode())
                    path.rename(output)
        Page(output / layout.PAGE).write(RunFolder(output))  # it names its folder
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Give another --output.") from None


def _analyse(
    files: list[Path], path: Path, config: Config, known: _Hindsight, done: Callable[[float], None]
) -> _Hindsight | None:
    """Reads the trace once. Returns what another reading should know, or None if the run folder is good."""
    must_fit = known.full and not config.full
    trace = open_trace(files, config, done)
    size = len(trace.recording.ranks)
    memory = AGENT_MEMORY + _BACKLOG_MEMORY + size * config.site.wanted_per_rank(size)
    site = replace(config.site, memory_per_host=config.site.memory_per_host or memory)
    config = replace(config, site=site, overhead=None, full=known.full)
    if known.loop and not config.interval:
        period = known.loop.period["seconds"]
        length = (
            period if _SHORTEST_WINDOW <= period <= interval.LONGEST else interval.automatic(0, 0, period)
        )
        config = replace(config, interval=length)
    command, config = without_secrets([trace.name], config)
    job = Job(key="import", size=size, one_host=True, command=command, cwd=path.parent, config=config)
    tree = FileTree(job, trace.recording, size)
    controller = Controller(job, tree, tree.clock)
    controller.wait_for_ranks()
    controller.start(path, recorded_sites=trace.sites)
    controller.publisher.source = ImportedFrom(trace.format, [file.name for file in files])
    controller.publisher.notices = trace.notices
    regions, finder = controller.run.feature(Regions), controller.run.feature(StageFinder)
    finder.foreseen, finder.sees_suspensions = known.loop, False
    tree.await_records()
    while controller.turn():
        if must_fit and regions.has_overflowed:
            return known._replace(full=False)
        if controller.run.now == tree.now:  # a window has just ended
            tree.await_records()
    controller.finish()
    if not (path / layout.REPORT).exists():
        raise OSError(0, "the report could not be written")
    learnt = _Hindsight(
        known.full and not (must_fit and regions.has_overflowed), known.loop or finder.in_hindsight()
    )
    return None if learnt.full == known.full and learnt.loop is known.loop else learnt
