"""The verdict: one loss for each cause, and what the first sentence is about."""

from onlinetrace.analysis import groups, training
from onlinetrace.analysis.books import Books
from onlinetrace.analysis.cause import LARGEST_GAIN, Cause
from onlinetrace.analysis.places import main_call, places_of
from onlinetrace.analysis.totals import ABSENT, UNLISTED
from onlinetrace.model.findings import Headline, Loss, Verdict
from onlinetrace.model.notices import RankList
from onlinetrace.replay.calls import POLLING

_WORTH_ACTING = 0.03  # of the run, for the low end of a gain
_NOTABLY_UNEXPLAINED = 0.05
_WAITS_FOR_WORK = ("imbalance", "serial", "serialisation", "blocked", "io")  # kinds


def verdict(books: Books, causes: list[Cause]) -> Verdict:
    ending = books.measured.ending
    if books.measured.hang or (ending and not ending.is_from_outside):  # such a job needs no tuning yet
        return Verdict()
    for cause in causes:
        # In a file, a host's calls are its devices' own.
        if (cause.of_devices or not (books.devices and books.measured.source)) and (loss := cause.loss()):
            books.losses[cause.name] = loss
    least = max(_WORTH_ACTING, books.tracing)
    advised = [loss for loss in books.losses.values() if loss.gain_range and loss.gain_range[0] > least]
    losses = sorted(books.losses.values(), key=lambda loss: (loss not in advised, -(loss.gain or 0)))
    for loss in [loss for loss in losses if loss.kind in _WAITS_FOR_WORK][:1]:
        assert loss.evidence
        loss.evidence.move = groups.rank_move(books.detail.groups, books.totals.load.elapsed)
        loss.evidence.straggler = training.straggler(books.measured, ("forward", "backward", "optimiser"))
    headline = _headline(books, advised)
    headline.of_devices = bool(books.devices)
    headline.service = RankList.of(books.totals.service.ranks) if books.totals.service else None
    return Verdict(losses=losses, headline=headline)


def _headline(books: Books, advised: list[Loss]) -> Headline:
    if advised:
        return Headline("loss", share=_together(advised), advised=len(advised))
    unexplained = 0 if books.devices else books.ledger.unexplained / books.ledger.whole
    return (
        _where_unexplained(books, unexplained)
        if unexplained > _NOTABLY_UNEXPLAINED
        else _where_work_is(books)
    )


def _together(losses: list[Loss]) -> float:
    """The ranks' losses are different seconds, so they add up. More cores then shorten what is left."""
    of_cores = sum(loss.gain or 0 for loss in losses if loss.kind == "idle_cores")
    of_ranks = sum(loss.gain or 0 for loss in losses) - of_cores
    return min(of_ranks + (1 - of_ranks) * of_cores, LARGEST_GAIN)


def _where_unexplained(books: Books, share: float) -> Headline:
    left = dict(books.ledger.calls)
    elsewhere = {
        "polling": left.pop(POLLING, 0),
        "ended_ranks": left.pop(ABSENT, 0),
        "calls": left.pop(UNLISTED, 0),
    }
    whole, time = sum(books.ledger.calls.values()), max(elsewhere.values())
    if (in_calls := sum(left.values())) > 0:
        call = main_call(((site, time) for (_, site), time in left.items()), books.sites)
        if call.part * in_calls > time:
            return Headline("unexplained", "call", share, part=call.part * in_calls / whole, call=call)
    return Headline(
        "unexplained", max(elsewhere, key=elsewhere.__getitem__), share, part=time / whole if whole else 0
    )


def _where_work_is(books: Books) -> Headline:
    measured, totals = books.measured, books.totals
    if books.devices and measured.kernels and measured.devices and measured.devices.work:
        largest = measured.kernels[0]
        return Headline("work", "kernel", largest.time / measured.devices.work, kernel=largest.name)
    function, share = books.sampled.largest(lambda stack: stack.state != "mpi")
    if function:
        return Headline("work", "function", share, function=function)
    shares = ((edge.pair, edge.burst_time / totals.whole) for edge in books.detail.edges)
    for place in places_of(shares, books.sites)[:1]:
        return Headline("work", "burst", min(place.share, totals.useful / totals.whole), place=place)
    return Headline("work")
