"""The verdict: the largest losses, each with its place and what mending it would gain."""

from collections import defaultdict

from onlinetrace.analyses.answers import fields
from onlinetrace.analyses.answers.places import Places, who
from onlinetrace.analyses.answers.regions import Standing, transfer
from onlinetrace.insight.dependencies import Kind
from onlinetrace.insight.fixes import SMALLEST, Gain, Loss
from onlinetrace.insight.waiting import SHARED_CORE, State, Wait, Waited
from onlinetrace.store.layout import Json
from onlinetrace.units import format_time

_NAMED = 3
_ROLES = {Kind.LATE_SENDER: " (late sender)", Kind.LATE_RECEIVER: " (late receiver)", Kind.COLLECTIVE: ""}
_HEADINGS = {
    "imbalance": "load imbalance",
    "serialisation": "serialisation",
    "transfer": "transfer",
    "off_cpu": "time off the CPU",
    "blocked": "time blocked off the CPU",
}


def whole_run(report: Json, standing: list[Standing], places: Places) -> Json:
    """The fields `efficiency`, `waiting` and `verdict`."""
    efficiency = fields.efficiency(report.get("load"), transfer(standing))
    scale = fields.corrections(standing, efficiency)
    waits = fields.all_waits(standing, scale)
    losses = [_described(*each, standing, waits, places) for each in _largest(standing, scale)]
    if crowded := (report.get("placement") or {}).get("shared_cores"):
        losses = _with_shared_cores(losses, crowded[0])
    if efficiency["parallel"] is not None:
        # The totals also know of a shared core that no region saw.
        named = {loss["kind"] for loss in losses}
        unsampled = [
            loss for loss in _from_totals(report["load"], bool(standing)) if loss["kind"] not in named
        ]
        losses = sorted(losses + unsampled, key=lambda loss: -(loss["gain"] or loss["share"]))[:_NAMED]
    for loss in losses:
        loss["text"] += _our_part(report) if loss["kind"] == "off_cpu" and not crowded else ""
    verdict = _verdict(efficiency, losses, standing)
    return {"efficiency": efficiency, "waiting": fields.waiting(waits, places), "verdict": verdict}


def _with_shared_cores(losses: list[Json], crowded: Json) -> list[Json]:
    """Ranks that take turns on a core give it up inside MPI, where a replay sees only a slow transfer."""
    hidden = [loss for loss in losses if loss["kind"] in ("transfer", "off_cpu")]
    if not any(loss["kind"] == "transfer" for loss in hidden):
        return losses
    share = min(sum(loss["share"] for loss in hidden), 1)
    text = (
        f"Ranks {crowded['ranks']} share cores {crowded['cores']} on {crowded['host']}. Time off the CPU, which "
        f"inside MPI looks like slow transfer, is up to {share:.1%} of the ranks' time. Give each rank a core."
    )
    merged = {"kind": "off_cpu", "text": text, "place": None, "share": share, "gain": None}
    return [merged, *(loss for loss in losses if loss not in hidden)]


def _our_part(report: Json) -> str:
    ours, load = (report.get("overhead") or {}).get("helper_cpu_time"), report["load"]
    if not ours or 2 * ours < (load.get("off_cpu") or 0) * load["mean"] * report["ranks"]:
        return ""
    return f" Much of it may be onlinetrace itself, which used {format_time(ours)} of CPU."


def _verdict(efficiency: Json, losses: list[Json], standing: list[Standing]) -> Json:
    if efficiency["parallel"] is None:
        return {"sentence": "Nothing has been measured yet.", "losses": []}
    sentence = f"Parallel efficiency is {efficiency['parallel']:.0%}"
    if not losses:
        rest = (
            f"no single fix would save {SMALLEST:.1%} of the run"
            if standing
            else "no region has been replayed"
        )
        return {"sentence": f"{sentence}; {rest}.", "losses": []}
    first = losses[0]
    place = f" at {first['place']}" if first["place"] else ""
    return {
        "sentence": f"{sentence}; the largest loss is {_HEADINGS[first['kind']]}{place}.",
        "losses": losses,
    }


def _largest(standing: list[Standing], scale: dict[State, float]) -> list[tuple[Loss, Gain]]:
    """With figures as shares of the run. A cause that regions see differently takes its costliest kind."""
    gains: dict[object, Gain] = defaultdict(Gain)
    kinds: dict[object, tuple[float, Loss]] = {}
    for _, replayed, weight in standing:
        study = replayed.study
        for loss, gain in study.gains.items():
            share = scale[loss.cause.state] * weight / study.tried
            saved = share * gain.saved
            gains[loss.cause].lost += share * gain.lost
            gains[loss.cause].saved += saved
            kinds[loss.cause] = max(kinds.get(loss.cause, (saved, loss)), (saved, loss))
    worthwhile = [(kinds[cause][1], gain) for cause, gain in gains.items() if gain.saved >= SMALLEST]
    return sorted(worthwhile, key=lambda item: -item[1].saved)[:_NAMED]


def _described(
    loss: Loss, gain: Gain, standing: list[Standing], waits: list[tuple[Wait, Waited]], places: Places
) -> Json:
    cause, share = loss.cause, f"{gain.lost:.1%} of the ranks' time"
    place = fields.place_of(cause, places)
    caused = [(wait, waited) for wait, waited in waits if wait.cause == cause]
    if cause.state is State.OFF_CPU:
        ranks = set().union(*(each.replayed.study.preempted for each in standing))
        text = (
            f"Something else takes the CPU from {who(ranks)}. The time off the CPU, and the waiting that it "
            f"causes, are {share}; a core of its own for each rank"
        )
    elif cause.state is State.IN_MPI:
        text = (
            f"{places.call_at(cause.site)} takes {share} beyond any waiting; hiding or removing that transfer"
        )
    elif cause.site < 0:
        text = f"Ranks are blocked off the CPU, by I/O or sleep, for {share}; doing without that"
    else:
        text = _waits_for(loss, caused, share, place, places)
    return {
        "kind": loss.kind,
        "text": f"{text} would save {gain.saved:.1%} of the run.",
        "place": place,
        "share": gain.lost,
        "gain": gain.saved,
    }


def _waits_for(
    loss: Loss, caused: list[tuple[Wait, Waited]], share: str, place: str | None, places: Places
) -> str:
    doing = "blocked off the CPU (I/O or sleep)" if loss.kind == "blocked" else "computing"
    doing += f" {'from' if ' to ' in place else 'at'} {place}" if place else ""
    fix = (
        "overlapping that work with theirs" if loss.kind == "serialisation" else "spreading that work evenly"
    )
    if not caused:
        return f"Waiting for ranks that are {doing} takes {share}; {fix}"
    together = Waited()
    for _, waited in caused:
        together.add(waited)
    wait, most = caused[0]
    where = f"{'in' if most.time > 0.9 * together.time else 'mostly in'} {places.call_at(wait.site)}"
    waiting = who(most.ranks).capitalize() + (" waits" if len(most.ranks) == 1 else " wait")
    late = "each other" if len(most.ranks) > 1 and most.ranks == most.late_ranks else who(most.late_ranks)
    return f"{waiting} {where} for {late}{_ROLES[wait.kind]}, {doing}. That is {share}; {fix}"


def _from_totals(load: Json, replayed: bool) -> list[Json]:
    """What the exact totals show without a replay, which gives neither a place nor a gain."""
    worst = load.get("most_off_cpu") or {}
    taken = (worst.get("share") or 0) * (1 - (worst.get("slept") or 0))
    uneven = (load["max"] - load["mean"]) / load["elapsed"]
    if taken > SHARED_CORE:
        kind, share = "off_cpu", load["off_cpu"] * load["mean"] / load["elapsed"]
        text = f"Something else takes the CPU from rank {worst['rank']}, for {taken:.0%} of its bursts."
    elif uneven >= SMALLEST and not replayed:
        kind, share = "imbalance", uneven
        text = f"Rank {load['slowest']} computes more than the mean, by {uneven:.1%} of the run."
    else:
        return []
    return [{"kind": kind, "text": text, "place": None, "share": share, "gain": None}]
