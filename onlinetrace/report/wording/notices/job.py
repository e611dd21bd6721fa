"""What the user should know of the job's threads, hosts and hangs, and of their own analyses."""

from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording.memory import growth_sentence
from onlinetrace.report.wording.templates import Words, filled
from onlinetrace.store.memory_note import LEFT
from onlinetrace.units import format_size

_TOTALS = {
    "load": "The load and the traffic",
    "marks": "The marks",
    "io": "The files' figures",
    "threads": "The threads' figures",
    "cores": "The cores' figures",
    "devices": "The devices' figures",
    "custom": "Your analyses",
}
_DISTURBANCES = {
    "steal": "the hypervisor took up to {share} of the CPU time of {host}",
    "cpu_wait": "ranks on {host} waited for a CPU up to {share} of the time",
    "network": "the links were congested, with up to {size}/s a host besides the job's messages",
}
# These two are also said while the job runs.
ANALYSIS_FAILED = "The analysis {name} was switched off at {time:.1f} s: {error}"
STALL = (
    "From {since:.0f} s into the run, ranks stood still for at least {duration:.0f} s. "
    "Then they went on, so it was not a hang."
)


def _other_threads(notice: Notice, measured: Measured) -> str:
    names = measured.other_threads.names if measured.other_threads else []
    named = ", ".join(f"{threads.count} named {threads.name}" for threads in names)
    where = filled("each of {ranks}" if notice.ranks and notice.ranks.count > 1 else "{ranks}", notice)
    return (
        f"Other threads{f' ({named})' if named else ''} kept {notice.figures['cores']:.1f} cores busy in {where}. "
        "The functions show what they did. No efficiency includes them."
    )


def _slow_host(_: Notice, measured: Measured) -> str:
    hosts = measured.placement.slow_hosts if measured.placement else []
    named = ", ".join(f"{slow.host} ({slow.ratio:.2f} times)" for slow in hosts) or "some hosts"
    return (
        f"Ranks compute for longer than on the median host on {named}. "
        "Such a host is slower, is busy with something else, or was given more work."
    )


def _shared_core(notice: Notice, measured: Measured) -> str:
    first = "Some ranks on a host have too few cores for one each."
    if measured.placement and measured.placement.shared_cores:
        shared = measured.placement.shared_cores[0]
        first = (
            f"Ranks {shared.ranks} on {shared.host} have too few cores for one each: "
            f"they run on CPUs {shared.cores}."
        )
    more = round(notice.figures["hosts"]) - 1
    elsewhere = f" So it is on {more} more {'host' if more == 1 else 'hosts'}." if more else ""
    return (
        f"{first}{elsewhere} A rank that waits for its core looks like slow communication in the others. "
        "Check the launcher's binding."
    )


def _disturbance(notice: Notice, measured: Measured) -> str:
    stretches = measured.context.disturbances if measured.context else []
    peak, times = notice.figures["peak"], round(notice.figures["times"])
    worst = (stretch.host for stretch in stretches if (stretch.cause, stretch.peak) == (notice.case, peak))
    what = _DISTURBANCES[notice.case].format(
        host=next(worst, "a host"), share=f"{peak:.0%}", size=format_size(peak)
    )
    more = {1: "", 2: " and once more"}.get(times, f" and {times - 1} more times")
    return f"{filled('From {start:time} to {end:time}', notice)}{more}, {what}."


WORDS: Words = {
    "hang": lambda _, measured: " ".join(measured.hang.lines) if measured.hang else "The job seems to hang.",
    "stall": STALL,
    "memory_growth": growth_sentence,
    "left_for_memory": LEFT,
    "told_to_end": "The job was told to end, by SIGTERM.",
    "told_to_end/time_limit": "The job reached its time limit, and was told to end.",
    "time_limit": "The job will not fit its time limit: it is predicted to take {time:time}, and has {limit:time}.",
    "analysis_failed": ANALYSIS_FAILED,
    "other_threads": _other_threads,
    "slow_host": _slow_host,
    "shared_core": _shared_core,
    "disturbed": "The machine was disturbed in {share:.0%} of the run, so times may be too long.",
    **{f"disturbed/{cause}": _disturbance for cause in _DISTURBANCES},
    "no_sampling/not_mapped": "Some ranks were not sampled, as their samples could not be mapped ({error}). "
    "Raise `ulimit -v` and `ulimit -n`.",
    "incomplete_totals": "Some figures lack the latest work of {ranks}.",  # for a feature without words of its own
    **{
        f"incomplete_totals/{feature}": f"{totals} lack the latest work of {{ranks}}."
        for feature, totals in _TOTALS.items()
    },
}
