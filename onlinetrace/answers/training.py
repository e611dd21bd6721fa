"""What a training job's steps show: the straggler, and the time lost to input."""

from copy import copy

from onlinetrace.answers.accounts import Accounts, Entry
from onlinetrace.answers.functions import Sampled, code_of, says_where
from onlinetrace.answers.places import Places
from onlinetrace.answers.totals import pair_of
from onlinetrace.replay.losses import Pair, Part, Spent
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.units import format_time

_INPUT_BEGINS = "torch_input"
# A straggler is behind the other ranks in one phase by so much of the run, and by so much of their time there.
_LEAST_LAG, _LEAST_EXCESS = 0.02, 0.1


def straggler(report: Json, names: tuple[str, ...] = ("forward", "backward", "optimiser")) -> str | None:
    """Such as `rank 1 takes 20 ms a step longer than the others in the input phase`. Waiting is left out."""
    steps = report.get("steps") or {"phases": []}
    lags = [
        (phase["slowest"]["working"] - phase["others"], phase)
        for phase in steps["phases"]
        if phase["name"] in names and phase["others"] is not None
    ]
    lag, phase = max(lags, key=lambda each: each[0], default=(0, Json()))
    if lag <= _LEAST_LAG * report["elapsed"] or lag < _LEAST_EXCESS * phase["others"]:
        return None
    each = format_time(float(f"{lag / max(steps['count'], 1):.2g}"))
    others = "the others" if report["ranks"] > 2 else "the other"
    return f"rank {phase['slowest']['rank']} takes {each} a step longer than {others} in the {phase['name']} phase"


def without_input(accounts: Accounts, places: Places) -> Accounts:
    """Input is one cause, whether the loader computes, reads or sleeps."""
    others = copy(accounts)
    others.entries = [entry for entry in accounts.entries if not _is_input(entry.part.burst, places)]
    return others


def input_loss(
    folder: RunFolder, accounts: Accounts, places: Places, sampled: Sampled
) -> tuple[Json, str] | None:
    """An entry of the verdict's losses, and its words for the first sentence."""
    edges = [edge for edge in folder.detail["edges"] if _is_input(pair_of(edge), places)]
    if not (own := sum(edge["burst_time"] for edge in edges)):
        return None
    entries = [entry for entry in accounts.entries if _is_input(entry.part.burst, places)]
    share = min(
        own / accounts.whole + accounts.share([each for each in entries if each.part.call is not None]), 1
    )
    idle = {
        state: sum(each.spent.time for each in entries if each.part.call is None and each.part.loss == kind)
        for kind, state in (
            ("io", "reading files"),
            ("blocked", "blocked, as by sleep or by the loader's workers"),
        )
    }
    state, function = max(idle, key=idle.__getitem__), None
    if 2 * sum(idle.values()) < own:
        bursts = (Entry(Part("imbalance", None, pair_of(edge)), Spent(edge["burst_time"])) for edge in edges)
        function = sampled.cause_of(bursts)
        state = f"computing in {code_of(function)}" if function and says_where(function) else "computing"
    place = places.code(pair_of(max(edges, key=lambda edge: edge["burst_time"]))[0])
    late = straggler(folder.report, ("input",))
    what = f"{late or 'steps wait for their batches'}{f' at {place}' if place else ''}"
    text = (
        f"{what[0].upper()}{what[1:]}, mostly {state}. With the waiting that it causes, that is {share:.1%} of the "
        f"ranks' time; loading ahead, as with more workers, would save up to {share:.1%} of the run."
    )
    loss = {
        "kind": "input",
        "text": text,
        "place": place,
        "places": [{"code": place, "share": share}] if place else [],
        "share": share,
        "gain": share,
        "function": function and function["name"],
    }
    return loss, f"input, where {what}"


def _is_input(burst: Pair | None, places: Places) -> bool:
    return burst is not None and places.call(burst[0]) == _INPUT_BEGINS
