"""The verdict: one loss for each cause, with its places and what mending all of it would gain."""

from collections import defaultdict
from collections.abc import Iterable

from onlinetrace.answers import groups, threads, training
from onlinetrace.answers.accounts import Accounts
from onlinetrace.answers.causes import MOSTLY, waiting_place, what_happens
from onlinetrace.answers.files import main_access
from onlinetrace.answers.functions import Sampled, code_of, says_where
from onlinetrace.answers.places import Places, who
from onlinetrace.answers.totals import ABSENT, Totals, pair_of
from onlinetrace.replay.calls import POLLING
from onlinetrace.replay.losses import Loss
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_SMALLEST = 0.02  # a gain below this share of the run is within the noise of most machines
# A run that is this efficient is told where its time goes, unless a fix would still gain so much.
_EFFICIENT, _WORTH_A_HEADLINE = 0.95, 0.05
_MOST_PLACES, _SMALLEST_PLACE = 8, 0.01  # the latter is a share of the loss
# Each loss's name, and its fix.
_WORDS: dict[Loss, tuple[str, str]] = {
    "imbalance": ("load imbalance", "spreading that work evenly"),
    "serial": ("serial work", "sharing that work among all ranks"),
    "serialisation": ("serialisation", "overlapping that work with theirs"),
    "transfer": ("transfer", "hiding or removing that transfer"),
    "off_cpu": ("time off the CPU", "a core of its own for each rank"),
    "service": ("a late service group", "a faster service"),
    "io": ("I/O", "doing it less often, or in the background,"),
    "blocked": ("time blocked off the CPU", "doing without that"),
}
_OF_COMPUTING: tuple[Loss, ...] = ("imbalance", "serial", "serialisation", "service")


def verdict(folder: RunFolder, totals: Totals, accounts: Accounts, places: Places) -> Json:
    found = _losses(folder, totals, accounts, places)
    parallel, hybrid = totals.useful / totals.whole, threads.efficiency(folder.report)["hybrid"]
    largest = found[0]["gain"] if found else 0
    if accounts.unexplained / accounts.whole > max(largest, _WORTH_A_HEADLINE):
        rest = f"{_unexplained(accounts, places)}, and neither the totals nor a region shows why"
    elif found and (min(parallel, hybrid or 1) < _EFFICIENT or largest >= _WORTH_A_HEADLINE):
        rest = largest_loss(found)
    else:
        rest = _where_time_goes(folder, totals, places)
    figure = f"{parallel:.0%}"
    if hybrid is not None and folder.report["openmp"]["threads"] > 1:
        figure = f"{hybrid:.0%} over all threads" + f", and {figure} between ranks" * (
            folder.report["ranks"] > 1
        )
    if totals.service:
        figure += f" without the service {who(totals.service.ranks)}"
    return {"sentence": f"Parallel efficiency is {figure}; {rest}.", "losses": found}


def largest_loss(losses: list[Json]) -> str:
    summary, gain = losses[0]["summary"], losses[0]["gain"]
    return f"the largest loss is {summary}, and mending it would save {gain:.0%} of the run"


def _losses(folder: RunFolder, totals: Totals, accounts: Accounts, places: Places) -> list[Json]:
    """Largest gain first."""
    sampled, late = Sampled(folder), training.straggler(folder.report)
    apart = [threads.loss(folder, totals), training.input_loss(folder, accounts, places, sampled)]
    found = list(filter(None, apart))
    accounts = training.without_input(accounts, places)
    advice = groups.advice(folder.detail.get("groups") or [], totals.load["elapsed"])
    for kind in sorted(
        (kind for kind in _WORDS if accounts.gain(kind) >= _SMALLEST), key=accounts.gain, reverse=True
    ):
        function = sampled.cause_of(accounts.of(kind)) if kind in _OF_COMPUTING else None
        subject = None
        if function and says_where(function):
            subject = f"{'' if function['part'] > 1 / 2 else ', most of all'} in {code_of(function)}"
        elif kind == "io" and (access := main_access(folder)):
            subject = f" {access}"
        loss = _loss(kind, subject, totals, accounts, places) | {"function": function and function["name"]}
        if advice and kind in (*_OF_COMPUTING, "blocked", "io"):
            loss["text"], advice = f"{loss['text']} {advice}", None
        name = (
            f"the service {who(totals.service.ranks)} being late"
            if kind == "service" and totals.service
            else _WORDS[kind][0]
        )
        words = f"{name}{_headline_place(kind, subject, accounts, places)}"
        if late and kind in (*_OF_COMPUTING, "blocked", "io"):
            loss["text"] = f"{loss['text']} Over all steps, {late}."
            words += f", where {late}"
            late = None
        found.append((loss, words))
    listed = [loss | {"summary": words} for loss, words in found if loss["gain"] >= _SMALLEST]
    return sorted(listed, key=lambda loss: -loss["gain"])


def _headline_place(kind: Loss, subject: str | None, accounts: Accounts, places: Places) -> str:
    if kind == "io" and subject:
        return f",{subject}"
    if subject and (code := waiting_place(accounts.of(kind), places)):
        return f"{subject}, for which ranks wait at {code}"
    return f"{subject or ''}{_at(_places_of(kind, accounts, places))}"


def _loss(kind: Loss, subject: str | None, totals: Totals, accounts: Accounts, places: Places) -> Json:
    entries, found = accounts.of(kind), _places_of(kind, accounts, places)
    share, gain = accounts.share(entries), accounts.gain(kind)
    at = f"{subject},{_at(found)}".rstrip(",") if subject else _at(found)
    return {
        "kind": "imbalance" if kind == "service" else kind,
        "text": f"{what_happens(kind, entries, at, totals, places)}. That is {share:.1%} of the ranks' "
        f"time; {_WORDS[kind][1]} would save {gain:.1%} of the run.",
        "place": found[0]["code"] if found else None,
        "places": found[:_MOST_PLACES],
        "share": share,
        "gain": gain,
    }


def _places_of(kind: Loss, accounts: Accounts, places: Places) -> list[Json]:
    """Transfer and MPI-IO are where their calls are. Any other loss is where its cause is."""
    entries = accounts.of(kind)
    found = _by_code(
        (
            places.code(each.part.site)
            if kind == "transfer" or (kind == "io" and not each.part.burst)
            else each.part.burst and places.burst(*each.part.burst),
            each.spent.time / accounts.whole,
        )
        for each in entries
    )
    return [place for place in found if place["share"] >= _SMALLEST_PLACE * accounts.share(entries)] or found[
        :1
    ]


def _by_code(shares: Iterable[tuple[str | None, float]]) -> list[Json]:
    sums = defaultdict[str | None, float](float)
    for code, share in shares:
        sums[code] += share
    return [
        {"code": code, "share": sums[code]} for code in sorted(sums, key=lambda code: -sums[code]) if code
    ]


def _at(places: list[Json]) -> str:
    """Such as ` at a.c:3-9`, or ` from f to g and 4 other places`."""
    if not places:
        return ""
    code = places[0]["code"]
    alone = places[0]["share"] > MOSTLY * sum(place["share"] for place in places)
    others = "" if alone else f" and {several(len(places) - 1, 'other place')}"
    return f" {'from' if ' to ' in code else 'at'} {code}{others}"


def _unexplained(accounts: Accounts, places: Places) -> str:
    special = {POLLING: "polling", ABSENT: "after a rank has ended"}
    first, *_ = _by_code(
        (special.get(call) or f"in {places.call_at(call[1])}", time) for call, time in accounts.calls.items()
    )
    mostly = "" if first["share"] > MOSTLY * accounts.unexplained else "in calls, most of all "
    return f"{accounts.unexplained / accounts.whole:.0%} of the ranks' time is spent {mostly}{first['code']}"


def _where_time_goes(folder: RunFolder, totals: Totals, places: Places) -> str:
    if (functions := folder.report.get("functions")) and says_where(functions[0]):
        return f"{functions[0]['share']:.0%} of the computing is in {code_of(functions[0])}"
    found = _by_code((places.burst(*pair_of(edge)), edge["burst_time"]) for edge in folder.detail["edges"])
    if not found:
        return "the time goes to computing"
    return f"{min(found[0]['share'], totals.useful) / totals.whole:.0%} of the time goes to computing{_at(found[:1])}"
