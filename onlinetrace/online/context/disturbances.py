"""Decides when the machine was disturbed, and keeps those stretches of time."""

from typing import Any

from onlinetrace.units import format_size, format_time

# Shares of a host's time. The counters behind them move in steps of up to 10 ms, so windows must be longer.
_LIMITS = {"steal": 0.05, "cpu_wait": 0.10}
_SHORTEST_WINDOW = 0.25
# Other traffic disturbs when packets were held up, and it is this much of all traffic and bytes a second.
_OTHER_SHARE, _OTHER_RATE = 0.2, 1e6
_MOST_STRETCHES = 16  # for each cause
_WORTH_A_WARNING = 0.1  # of the run

_CAUSES = {
    "steal": "the hypervisor took up to {share} of the CPU time of {host}",
    "cpu_wait": "ranks on {host} waited for a CPU up to {share} of the time",
    "network": "the links were congested, with up to {size}/s a host besides the job's messages",
}


class Disturbances:
    def __init__(self) -> None:
        self._elapsed = 0.0
        self._watched = 0.0
        self._disturbed = 0.0
        self._stretches: dict[str, list[dict[str, Any]]] = {}

    def add(self, elapsed: float, hosts: int, sums: dict[str, float], worst: dict[str, list[Any]]) -> None:
        """One window: network metrics summed over hosts, and CPU metrics as the worst [value, host]."""
        start, self._elapsed = self._elapsed, elapsed
        if elapsed - start < _SHORTEST_WINDOW or not (worst or sums):
            return
        found = {cause: peak for cause, peak in worst.items() if peak[0] >= _LIMITS[cause]}
        other = sums.get("other_traffic", 0)
        much = other >= max(_OTHER_SHARE * sums.get("traffic", 0), _OTHER_RATE * hosts)
        if hosts > 1 and much and (sums.get("stalls") or sums.get("retransmits")):
            found["network"] = [other / hosts, None]
        self._watched += elapsed - start
        self._disturbed += elapsed - start if found else 0
        for cause, (peak, host) in found.items():
            stretch = {"start": start, "end": elapsed, "time": elapsed - start, "peak": peak, "host": host}
            _append(self._stretches.setdefault(cause, []), stretch | {"cause": cause})

    def share(self) -> float | None:
        return self._disturbed / self._watched if self._watched else None

    def stretches(self) -> list[dict[str, Any]]:
        return sorted((s for group in self._stretches.values() for s in group), key=lambda s: s["start"])

    def warnings(self) -> dict[str, str]:
        sentences = [
            _describe(cause, group)
            for cause, group in self._stretches.items()
            if sum(stretch["time"] for stretch in group) >= _WORTH_A_WARNING * self._elapsed
        ]
        if not sentences:
            return {}
        share = f"The machine was disturbed in {self.share():.0%} of the run, so times may be too long."
        return {"disturbed": " ".join([share, *sentences])}


def _append(group: list[dict[str, Any]], stretch: dict[str, Any]) -> None:
    """Neighbours that touch are joined, and so are the closest two when there are too many."""
    group.append(stretch)
    if len(group) > 1:
        gap, at = min((group[i + 1]["start"] - group[i]["end"], i) for i in range(len(group) - 1))
        if gap < _SHORTEST_WINDOW or len(group) > _MOST_STRETCHES:
            first, second = group[at : at + 2]
            span = {"start": first["start"], "end": second["end"], "time": first["time"] + second["time"]}
            group[at : at + 2] = [max(first, second, key=lambda s: s["peak"]) | span]


def _describe(cause: str, group: list[dict[str, Any]]) -> str:
    longest, worst = max(group, key=lambda s: s["time"]), max(group, key=lambda s: s["peak"])
    what = _CAUSES[cause].format(
        host=worst["host"], share=f"{worst['peak']:.0%}", size=format_size(worst["peak"])
    )
    more = {1: "", 2: " and once more"}.get(len(group), f" and {len(group) - 1} more times")
    return f"From {format_time(longest['start'])} to {format_time(longest['end'])}{more}, {what}."
