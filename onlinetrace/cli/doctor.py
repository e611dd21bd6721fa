"""onlinetrace doctor: finds what would go wrong, before the job is queued."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import click

from onlinetrace import config_file
from onlinetrace.agent import checks, program
from onlinetrace.cli import _recorder
from onlinetrace.cli._output import output_of
from onlinetrace.config import AGENT_MEMORY, Config
from onlinetrace.errors import InputError
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.terminal import print_sections
from onlinetrace.report.wording.notices.recording import SAMPLING_REFUSED
from onlinetrace.sources.live.library import recorder_path
from onlinetrace.units import format_size

OK, NOTE, PROBLEM = "ok", "note", "PROBLEM"
Checks = Iterator[tuple[str, str]]  # one of those states, and what to say

_OPEN_MPI = re.compile(r"Open ?(MPI|RTE)")


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--config", "file", metavar="FILE", type=Path, help="The settings that the job will use.")
@click.option(
    "--ranks", metavar="N", type=click.IntRange(1, 2**16), help="Ranks on each host. [default: one a core]"
)
@click.argument("application", nargs=-1, metavar="[-- PROGRAM]")
def command(file: Path | None, ranks: int | None, application: tuple[str, ...]) -> None:
    """Check the set-up before a job is queued. Exits with 2 if it finds a problem."""
    ranks = ranks or len(os.sched_getaffinity(0))
    launcher = shutil.which("mpiexec") or shutil.which("mpirun")
    launcher_says = output_of(launcher, "--version") if launcher else ""
    topics = {"installation": _installation()}
    try:
        config = config_file.load(file, {}, Path.cwd())
        checks.check_settings(config)
    except InputError as error:
        topics["configuration"] = ((PROBLEM, line) for line in str(error).split("\n"))
    else:
        topics |= {
            "configuration": _configuration(config, file),
            "counters": _counters(config),
            "sampling": _sampling(config),
            "memory": _memory(config, ranks),
        }
    topics |= {
        "limits": _limits(ranks),
        "launcher": _launcher(launcher, launcher_says),
        "program": _program(application, launcher_says),
    }
    rows = [[state, topic, text] for topic, results in topics.items() for state, text in _caught(results)]
    problems = sum(state == PROBLEM for state, _, _ in rows)
    words = shlex.join([*(["--config", str(file)] if file else []), *(application or ["./app"])])
    verdict = Section("Ready to trace.", commands=[f"mpiexec -n {ranks} onlinetrace-run {words}"])
    if problems:
        verdict = Section(f"Found {problems} problem{'s' * (problems > 1)}.")
    print_sections([Section("On this host", tables=[Table(["", "", ""], "lll", rows)]), verdict])
    sys.exit(2 if problems else 0)


def _caught(results: Checks) -> Checks:
    try:
        yield from results
    except InputError as error:
        yield PROBLEM, str(error)


def _installation() -> Checks:
    if not recorder_path().exists():
        yield PROBLEM, f"{recorder_path()} is missing. Install onlinetrace again."
    elif launcher := shutil.which("onlinetrace-run"):
        yield OK, launcher
    else:
        yield NOTE, "onlinetrace-run is not on PATH. Activate its environment, or give its whole path."


def _configuration(config: Config, file: Path | None) -> Checks:
    checks.check_folders(config, Path.cwd())
    yield (
        OK,
        f"{file or 'The defaults'}: {format_size(config.budget)} at most, in {config.output or Path.cwd()}",
    )


def _counters(config: Config) -> Checks:
    working = _recorder.working_counters(config.counters)
    lacking = [name for name in config.counters if name not in working]
    if lacking:
        so = "" if {"instructions", "cycles"} <= {*working} else ", so bursts will be clustered by duration"
        yield (
            NOTE,
            f"Cannot read {', '.join(lacking)} here{so}. Most virtual "
            "machines have no counters; elsewhere kernel.perf_event_paranoid must be 2 or less.",
        )
    else:
        yield OK, ", ".join(config.counters) or "None are asked for."


def _sampling(config: Config) -> Checks:
    if config.sampling == "off":
        yield OK, "It is off, so no functions will be named."
    else:
        yield (OK, "The kernel allows it.") if _recorder.can_sample() else (NOTE, SAMPLING_REFUSED)


def _memory(config: Config, ranks: int) -> Checks:
    per_rank = checks.memory_per_rank(config, ranks)
    total = ranks * per_rank + AGENT_MEMORY
    has = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    text = (
        f"About {format_size(total)} a host, of {format_size(has)} here: {ranks} ranks at "
        f"{format_size(per_rank)}, and the agent. Rank 0's needs {format_size(checks.FRONT_END_MEMORY)} more."
    )
    yield (OK, text) if total < has / 10 else (NOTE, f"{text} site.memory_per_host sets a limit.")


def _limits(ranks: int) -> Checks:
    launcher = Path(sysconfig.get_path("scripts"), "onlinetrace-run")
    shortage = output_of("env", f"ONLINETRACE_FORETELL={ranks}", shutil.which(launcher.name) or launcher)
    if not shortage:
        yield PROBLEM, "onlinetrace-run does not run here. Install onlinetrace again."
    elif shortage != "none":
        yield PROBLEM, f"A job with {ranks} ranks here would run untraced: {shortage}."
    else:
        yield OK, "This shell's limits leave room for our processes."


def _launcher(launcher: str | None, says: str) -> Checks:
    if launcher := launcher or shutil.which("srun"):
        version = re.search(r"[0-9]+\.[0-9.]+", says)
        family = "Open MPI" if _OPEN_MPI.search(says) else "Hydra" if "HYDRA" in says else ""
        yield OK, f"{launcher} ({family} {version[0]})" if family and version else launcher
    else:
        yield NOTE, "No mpiexec, mpirun or srun is on PATH. Load your MPI's module, or pip install mpich."


def _program(application: tuple[str, ...], launcher_says: str) -> Checks:
    from onlinetrace.symbols.linkage import linkage

    if not application:
        yield NOTE, "Not checked. Name it: onlinetrace doctor -- ./app"
        return
    executable = program.find(list(application), Path.cwd(), os.environ.get("PATH", ""))
    if executable.obstacle:
        raise InputError(f"{executable.path} cannot be traced: {executable.obstacle}.")
    if re.fullmatch(r"python[0-9.]*", executable.path.name):
        if not (told := _recorder.mpi4py_mpi(executable.path)):
            raise InputError(
                f"{executable.path} cannot import mpi4py.MPI. Install mpi4py, or load your MPI's module."
            )
        yield from _mpi(told, launcher_says)
        if not told.python_lines:
            yield NOTE, "Calls get no source lines under this Python. Use CPython 3.9 or later."
        return
    links = linkage(executable.path)
    if links.missing:
        raise InputError(
            f"{executable.path} needs {', '.join(links.missing)}. Load the modules that it was built with."
        )
    if links.mpi == executable.path:
        raise InputError(
            f"{executable.path} cannot be traced: MPI is linked into it. Link a shared MPI library."
        )
    if links.mpi is None:
        yield (
            NOTE,
            f"{executable.path} is not linked with MPI. "
            "It is traced if it, or a program it starts, loads MPI or OpenMP.",
        )
        return
    if not (told := _recorder.linked_mpi(executable.path)):
        raise InputError(
            f"Its MPI ({links.mpi}) does not load here. Load the modules that it was built with."
        )
    yield from _mpi(told, launcher_says)
    yield from map(_debug_information, links.callers)


def _mpi(told: _recorder.Foretold, launcher_says: str) -> Checks:
    name = " ".join(told.mpi.split(",")[0].split())
    if not told.known:
        raise InputError(f"Its MPI ({name}) is not known, so it would run untraced.")
    yield OK, f"Uses {name}, which can be traced."
    if launcher_says and bool(_OPEN_MPI.search(launcher_says)) != bool(_OPEN_MPI.search(told.mpi)):
        yield NOTE, "The launcher on PATH is another MPI's. Started by it, each rank would run alone."


def _debug_information(path: Path) -> tuple[str, str]:
    from onlinetrace.symbols.module import MOST_DEBUG_INFO, Module

    module = Module(str(path))
    if module.has_lines:
        return OK, f"{path.name} has debug information: sites get file and line."
    names = "function names" if module.symbol_count else "offsets"
    if module.debug_bytes > MOST_DEBUG_INFO:
        size = format_size(module.debug_bytes)
        return (
            NOTE,
            f"{path.name} has too much debug information ({size}): sites get {names}. Compile with -g1.",
        )
    return NOTE, f"{path.name} has no debug information: sites get {names}. Compile with -g for lines."
