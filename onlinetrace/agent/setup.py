"""From one rank's knock to a decision: trace it, run it untraced, or stop it."""

import os
from dataclasses import dataclass
from pathlib import Path

from onlinetrace.agent import checks, program
from onlinetrace.agent.knock import Knock, go_ahead, stop
from onlinetrace.agent.options import Options
from onlinetrace.buffers.library import recorder_path
from onlinetrace.buffers.settings import recorder_setting
from onlinetrace.errors import InputError
from onlinetrace.job import Job
from onlinetrace.notify import printable
from onlinetrace.ranges import format_ranks

SCHEDULER_IDS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID")


@dataclass(frozen=True)
class Decision:
    first_answer: bytes  # with the text that one rank of a host prints
    answer: bytes
    job: Job | None = None  # None unless the rank is to be traced


def decide(knock: Knock, socket_name: str) -> Decision:
    cwd, search_path = Path(knock.cwd), knock.environment["PATH"]
    options = Options(knock.words, lambda word: program.which(word, cwd, search_path) is not None)
    if information := options.information():
        return Decision(stop(0, information), stop(0))
    try:
        if not knock.cwd:
            raise InputError("The working folder no longer exists. Start the job from another.")
        config = options.config(cwd)
        application = program.find(options.command, cwd, search_path)
        checks.check_settings(config)
        checks.check_folders(config, cwd)
        memory = checks.memory_per_rank(config, knock.local_size or min(knock.size or _cores(), _cores()))
        variables = _preload(knock, application)
        _move_to(config.site.cores)
    except InputError as error:
        if not options.continue_on_error(cwd):
            return Decision(stop(2, _lines(str(error))), stop(2))
        text = _lines(f"{error}\nThe program runs untraced, as on_error is continue.")
        return Decision(go_ahead(options.count, {}, text), go_ahead(options.count, {}))

    min_burst_ns = round(config.clustering.min_burst * 1e9)
    variables["ONLINETRACE_RECORDER"] = recorder_setting(socket_name, memory, min_burst_ns, config.counters)
    # It may yet be a wrapper, such as a container's runtime, around a program that can be traced.
    text = (
        _lines(f"{options.command[0]} cannot be traced: {application.obstacle}.")
        if application.obstacle
        else ""
    )
    job = Job(
        key=knock.key,
        size=knock.size or 0,
        one_host=knock.size is not None and knock.size == knock.local_size,
        command=[os.fsencode(word).decode(errors="replace") for word in options.command],
        cwd=cwd,
        scheduler_id=next((os.environ[name] for name in SCHEDULER_IDS if name in os.environ), None),
        config=config,
    )
    return Decision(go_ahead(options.count, variables, text), go_ahead(options.count, variables), job)


def _preload(knock: Knock, application: program.Program) -> dict[str, str]:
    """The user's own preloads stay first: they may wrap MPI too, or need to be."""
    library = recorder_path()
    if not library.exists() or ":" in str(library):
        raise InputError(f"Cannot preload {library}. Install onlinetrace again, in a path without a colon.")
    additions = {"LD_PRELOAD": str(library)}
    if " " in str(library):  # which would split LD_PRELOAD in two
        additions = {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": str(library.parent)}
    if application.uses_asan:  # which otherwise aborts on seeing any preload
        additions["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    return {name: ":".join(filter(None, [knock.environment[name], ours])) for name, ours in additions.items()}


def _move_to(cores: tuple[int, ...] | None) -> None:
    """Move the agent and its keeper. The front-end and relays inherit the place."""
    if cores:
        try:
            for pid in (0, os.getppid()):
                os.sched_setaffinity(pid, cores)
        except OSError:
            raise InputError(
                f"site.cores: this job may use none of {format_ranks(cores)}. "
                f"Choose from {format_ranks(os.sched_getaffinity(0))}."
            ) from None


def _cores() -> int:
    return os.cpu_count() or 1


def _lines(text: str) -> str:
    return "".join(f"onlinetrace: {printable(line)}\n" for line in text.split("\n"))
