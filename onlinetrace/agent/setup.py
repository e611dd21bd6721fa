"""From one rank's handshake to a decision: trace it, run it untraced, or stop it."""

import os
from dataclasses import dataclass
from pathlib import Path

from onlinetrace.agent import checks, program
from onlinetrace.agent.handshake import Handshake, go_ahead, stop
from onlinetrace.agent.options import Options
from onlinetrace.config import Config
from onlinetrace.errors import InputError
from onlinetrace.job import Job, as_text, without_secrets
from onlinetrace.notify import printable
from onlinetrace.ranges import format_ranks
from onlinetrace.sources.live.library import recorder_path
from onlinetrace.sources.live.settings import recorder_setting

SCHEDULER_IDS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID")


@dataclass(frozen=True)
class Decision:
    first_answer: bytes  # with the text that one rank of a host prints
    answer: bytes
    job: Job | None = None  # None unless the rank is to be traced
    obstacle: str = ""  # why it runs untraced


def decide(handshake: Handshake, socket_name: str, nested: bool = False) -> Decision:
    """`nested` says that a program which this rank started through us is still running."""
    cwd, search_path = Path(handshake.cwd), handshake.environment["PATH"]
    options = Options(handshake.words, lambda word: program.which(word, cwd, search_path) is not None)
    if information := options.information():
        return Decision(stop(0, information), stop(0))
    if nested:
        return _unchanged(
            options,
            f"rank {handshake.rank} is under onlinetrace-run already. "
            "Only what the first one starts is traced, with its settings.",
        )
    try:
        if not handshake.cwd:
            raise checks.ObstacleError("The working folder does not exist. Start the job from another.")
        config = options.config(cwd)
        application = program.find(options.command, cwd, search_path)
        checks.check_settings(config)
        checks.check_folders(config, cwd)
        memory = _memory_per_rank(handshake, config)
        variables = _preload(handshake, application)
        _move_to(config.site.cores)
    except (InputError, OSError) as error:
        if not (handshake.waits_since and checks.is_users_mistake(error)):
            return _unchanged(options, f"The program runs untraced. {error}")
        if not options.continue_on_error(cwd):
            return Decision(stop(2, _lines(str(error))), stop(2))
        return _unchanged(options, f"{error}\nThe program runs untraced, as on_error is continue.")

    plugins = _plugins(handshake, config)
    variables |= plugins
    min_burst_ns = round(config.clustering.min_burst * 1e9)
    variables["ONLINETRACE_RECORDER"] = recorder_setting(
        socket_name,
        memory,
        min_burst_ns,
        config.counters,
        config.sampling,
        config.pcontrol_marks,
        "CUDA_INJECTION64_PATH" in plugins,
        handshake.size or 0,
    )
    # It may yet be a wrapper, such as a container's runtime, around a program that can be traced.
    text = (
        _lines(f"{options.command[0]} cannot be traced: {application.obstacle}.")
        if application.obstacle
        else ""
    )
    command, config = without_secrets([as_text(word) for word in options.command], config)
    job = Job(
        key=handshake.key,
        size=handshake.size or 0,
        one_host=handshake.size is not None and handshake.size == handshake.local_size,
        command=command,
        cwd=cwd,
        scheduler_id=next((as_text(os.environ[name]) for name in SCHEDULER_IDS if name in os.environ), None),
        config=config,
    )
    return Decision(go_ahead(options.count, variables, text), go_ahead(options.count, variables), job)


def _unchanged(options: Options, why: str) -> Decision:
    return Decision(go_ahead(options.count, {}, _lines(why)), go_ahead(options.count, {}), obstacle=why)


def _memory_per_rank(handshake: Handshake, config: Config) -> int:
    if handshake.local_size:
        return checks.memory_per_rank(config, handshake.local_size)
    cores = os.cpu_count() or 1
    try:
        return checks.memory_per_rank(config, min(handshake.size or cores, cores))
    except InputError as error:
        raise checks.ObstacleError(f"The launcher does not say how many ranks are here. {error}") from None


def _preload(handshake: Handshake, application: program.Program) -> dict[str, str]:
    """The user's own preloads stay first: they may wrap MPI too, or need to be."""
    library = recorder_path()
    if not library.exists() or ":" in str(library):
        raise checks.ObstacleError(
            f"Cannot preload {library}. Install onlinetrace again, in a path without a colon."
        )
    if application.refuses_preload:
        raise checks.ObstacleError(f"{application.path} cannot be traced: {application.obstacle}.")
    additions = {"LD_PRELOAD": str(library), "OPENCL_LAYERS": str(library)}
    if " " in str(library):  # which would split LD_PRELOAD in two
        additions |= {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": str(library.parent)}
    if application.uses_asan:  # which otherwise aborts on seeing any preload
        additions["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    return {
        name: ":".join(filter(None, [handshake.environment[name], ours])) for name, ours in additions.items()
    }


def _plugins(handshake: Handshake, config: Config) -> dict[str, str]:
    """CUDA and NCCL each load one, so the user's own is kept."""
    wanted = {"CUDA_INJECTION64_PATH": config.cuda, "NCCL_PROFILER_PLUGIN": config.nccl}
    return {name: str(recorder_path()) for name in wanted if wanted[name] and not handshake.environment[name]}


def _move_to(cores: tuple[int, ...] | None) -> None:
    """Move the agent and its supervisor. The front-end and relays inherit the place."""
    if cores:
        try:
            for pid in (0, os.getppid()):
                os.sched_setaffinity(pid, cores)
        except OSError:
            raise InputError(
                f"site.cores: this job may use none of {format_ranks(cores)}. "
                f"Choose from {format_ranks(os.sched_getaffinity(0))}."
            ) from None


def _lines(text: str) -> str:
    return "".join(f"onlinetrace: {printable(line)}\n" for line in text.split("\n"))
