"""Whether two runs met the same conditions, so that a difference in time is the program's."""

from collections.abc import Iterator

from onlinetrace.compare.run import Json, Run
from onlinetrace.units import format_size, several

# A difference in the share of CPU time lost that makes a comparison unfair.
_CPU_GAP = 0.05
# A difference in other traffic that does: this share of the host's traffic, and this many bytes a second.
_TRAFFIC_GAP, _TRAFFIC_RATE = 0.2, 1e6
# Congestion elsewhere shows only as stalls or lost packets: so many times more, and above these levels.
_STALL_FACTOR = 3
_STALLS_PER_BYTE = {"kernel": 1e-5, "infiniband": 0.025}
_RETRANSMITS = 0.01


def judge(a: Run, b: Run, estimates: list[Json | None]) -> tuple[bool | None, str]:
    """The verdict and its reason. `estimates` are the model's for the two runs, if there is a model."""
    against = [*_set_up(a, b)]
    for worse, better, names in ((a, b, "AB"), (b, a, "BA")):
        against += [*_cpu(worse, better, *names), *_network(worse, better, *names)]
    first, second = estimates
    if first and second:
        low, high = sorted((first, second), key=lambda estimate: estimate["estimate"])
        if low["interval"][1] < high["interval"][0]:
            against.append(
                f"By the history, conditions moved A's time by {first['estimate']:+.1f} standard deviations "
                f"and B's by {second['estimate']:+.1f}."
            )
    if against:
        return False, " ".join(against)
    for name, run in (("A", a), ("B", b)):
        if run.report.get("missing_ranks"):
            return None, f"Some of {name}'s ranks were not seen, so their hosts' conditions are not known."
        if run.context("cpu_wait") is None:
            return (
                None,
                f"{name} has no record of waiting for a CPU; a run of under four seconds has none.",
            )
        if run.report["hosts"] > 1 and run.context("other_traffic") is None:
            return None, f"{name} has no network counters that saw the job's traffic."
    shared = "CPUs and network" if a.report["hosts"] > 1 else "CPUs"
    return True, f"Both runs had the {shared} to themselves to the same degree."


def _set_up(a: Run, b: Run) -> Iterator[str]:
    for name, run in (("A", a), ("B", b)):
        if not run.finished:
            yield f"{name} is {run.report['state']}, so its time is not that of a whole run."
    if a.ranks != b.ranks:
        yield f"A ran on {several(a.ranks, 'rank')} and B on {b.ranks}."
    elif a.report["hosts"] != b.report["hosts"] and a.seen_ranks == b.seen_ranks:
        yield f"A ran on {several(a.report['hosts'], 'host')} and B on {b.report['hosts']}."


def _both(worse: Run, better: Run, metric: str) -> tuple[float, float]:
    """The figure of the worst hosts, since the others wait for them. Unknown is no evidence either way."""
    high, low = worse.context(metric, "p99"), better.context(metric, "p99")
    return (0, 0) if high is None or low is None else (high, low)


def _cpu(worse: Run, better: Run, this: str, that: str) -> Iterator[str]:
    high, low = _both(worse, better, "cpu_wait")
    if high - low > _CPU_GAP:
        yield f"{this}'s ranks waited for a CPU {high:.0%} of the time, and {that}'s {low:.0%}."
    high, low = _both(worse, better, "steal")
    if high - low > _CPU_GAP:
        yield f"The hypervisor took {high:.0%} of the CPU time during {this}, and {low:.0%} during {that}."


def _network(worse: Run, better: Run, this: str, that: str) -> Iterator[str]:
    if worse.report["hosts"] == 1:
        return
    high, low = _both(worse, better, "other_traffic")
    held_up = worse.context("stalls") != 0 or worse.context("retransmits")
    if held_up and high - low > max(_TRAFFIC_RATE, _TRAFFIC_GAP * (worse.context("traffic", "p99") or 0)):
        yield (
            f"{this} shared its links with {format_size(high)}/s of other traffic, "
            f"and {that} with {format_size(low)}/s."
        )
        return
    kinds = {(run.report.get("context") or {}).get("network") for run in (worse, better)}
    sent = [sum(call["bytes_sent"] for call in run.report["calls"].values()) for run in (worse, better)]
    # A program that sends more causes its own stalls.
    if len(kinds) > 1 or sent[0] > 1.1 * sent[1]:
        return
    for metric, level, what in (
        ("stalls_per_byte", _STALLS_PER_BYTE.get(kinds.pop() or ""), "stalls per byte"),
        ("retransmits", _RETRANSMITS, "retransmissions per segment"),
    ):
        high, low = _both(worse, better, metric)
        if level and high > max(level, _STALL_FACTOR * low):
            yield f"{this} met a congested network: {high:.2g} {what}, against {low:.2g} for {that}."
            return
