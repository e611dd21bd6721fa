"""Whether two runs met the same conditions, so that a difference in time is the program's."""

from collections.abc import Iterator

from onlinetrace.compare.features import Estimate
from onlinetrace.compare.run import Run
from onlinetrace.model.notices import Notice

# A difference in the share of CPU time lost that makes a comparison unfair.
_CPU_GAP = 0.05
# A difference in other traffic that does: this share of the host's traffic, and this many bytes a second.
_TRAFFIC_GAP, _TRAFFIC_RATE = 0.2, 1e6
# Congestion elsewhere shows only as stalls or lost packets: so many times more, and above these levels.
_STALL_FACTOR = 3
_STALLS_PER_BYTE: dict[str | None, float] = {"kernel": 1e-5, "infiniband": 0.025}
_RETRANSMITS = 0.01
_SENDS_MORE = 1.1  # a program that sends so many times the other's bytes causes its own stalls


def judge(
    a: Run, b: Run, first: Estimate | None, second: Estimate | None
) -> tuple[bool | None, list[Notice]]:
    """The verdict and its reasons. The estimates are the model's for the two runs, if there is a model."""
    against = [*_set_up(a, b)]
    for worse, better, sides in (a, b, "AB"), (b, a, "BA"):
        names = {"worse": sides[0], "better": sides[1]}
        for metric in _worse_metrics(worse, better):
            high, low = _of_worst_hosts(worse, better, metric)
            against.append(Notice("unfair", metric, {"high": high, "low": low}, names))
    if (
        first
        and second
        and (first.interval[1] < second.interval[0] or second.interval[1] < first.interval[0])
    ):
        against.append(Notice("unfair", "history", {"a": first.estimate, "b": second.estimate}))
    if against:
        return False, against
    for side, run in ("A", a), ("B", b):
        if lacking := _lacking(run):
            return None, [Notice("fairness_unknown", lacking, names={"side": side})]
    return True, [Notice("fair", "network" if a.report.hosts > 1 else "")]


def _set_up(a: Run, b: Run) -> Iterator[Notice]:
    for side, run in ("A", a), ("B", b):
        if not run.finished:
            yield Notice("unfair", "state", names={"side": side, "state": run.report.state})
    if a.ranks != b.ranks:
        yield Notice("unfair", "ranks", {"a": a.ranks, "b": b.ranks})
    elif a.report.hosts != b.report.hosts and a.report.counted_ranks == b.report.counted_ranks:
        yield Notice("unfair", "hosts", {"a": a.report.hosts, "b": b.report.hosts})


def _lacking(run: Run) -> str | None:
    """What would have to be known to call the comparison fair."""
    if run.report.missing_ranks:
        return "ranks"
    if run.context("cpu_wait") is None:
        return "cpu_wait"
    return "other_traffic" if run.report.hosts > 1 and run.context("other_traffic") is None else None


def _of_worst_hosts(worse: Run, better: Run, metric: str) -> tuple[float, float]:
    """The other hosts wait for those. Unknown is no evidence either way."""
    high, low = worse.context(metric, "p99"), better.context(metric, "p99")
    return (0, 0) if high is None or low is None else (high, low)


def _worse_metrics(worse: Run, better: Run) -> Iterator[str]:
    """A job that waits for its own threads is slow by its own doing."""
    for metric in ("steal",) if worse.report.crowd else ("cpu_wait", "steal"):
        high, low = _of_worst_hosts(worse, better, metric)
        if high - low > _CPU_GAP:
            yield metric
    if worse.report.hosts > 1 and (congestion := _congestion(worse, better)):
        yield congestion


def _congestion(worse: Run, better: Run) -> str | None:
    """The metric that shows it most directly."""
    high, low = _of_worst_hosts(worse, better, "other_traffic")
    held_up = worse.context("stalls") != 0 or worse.context("retransmits")
    if held_up and high - low > max(_TRAFFIC_RATE, _TRAFFIC_GAP * (worse.context("traffic", "p99") or 0)):
        return "other_traffic"
    networks = {run.report.context.network if run.report.context else None for run in (worse, better)}
    sent = [sum(call.bytes_sent for call in run.report.calls.values()) for run in (worse, better)]
    if len(networks) > 1 or sent[0] > _SENDS_MORE * sent[1]:
        return None
    levels = {"stalls_per_byte": _STALLS_PER_BYTE.get(networks.pop()), "retransmits": _RETRANSMITS}
    for metric, level in levels.items():
        high, low = _of_worst_hosts(worse, better, metric)
        if level and high > max(level, _STALL_FACTOR * low):
            return metric
    return None
