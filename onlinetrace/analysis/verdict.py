"""The verdict: one loss for each cause, and what the first sentence is about."""

from onlinetrace.analysis import groups, training
from onlinetrace.analysis.books import Books
from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.places import main_call, places_of
from onlinetrace.analysis.totals import ABSENT, UNLISTED
from onlinetrace.model.findings import Headline, Loss, RunEfficiency, Verdict
from onlinetrace.model.notices import RankList
from onlinetrace.replay.calls import POLLING

# A run that is this efficient is told where its time goes, unless a fix would still gain so much.
_EFFICIENT, _WORTH_A_HEADLINE = 0.95, 0.05
_WAITS_FOR_WORK = ("imbalance", "serial", "serialisation", "blocked", "io")  # kinds


def verdict(books: Books, causes: list[Cause], efficiency: RunEfficiency) -> Verdict:
    if books.measured.hang or books.measured.ending:  # such a job needs no tuning yet
        return Verdict()
    for cause in causes:
        # In a file, a host's calls are its devices' own.
        if (cause.of_devices or not (books.devices and books.measured.source)) and (loss := cause.loss()):
            books.losses[cause.name] = loss
    losses = sorted(books.losses.values(), key=lambda loss: -(loss.gain or 0))
    for loss in [loss for loss in losses if loss.kind in _WAITS_FOR_WORK][:1]:
        assert loss.evidence
        loss.evidence.move = groups.rank_move(books.detail.groups, books.totals.load.elapsed)
        loss.evidence.straggler = training.straggler(books.measured, ("forward", "backward", "optimiser"))
    headline = _headline(books, losses, efficiency)
    headline.of_devices = bool(books.devices)
    headline.service = RankList.of(books.totals.service.ranks) if books.totals.service else None
    return Verdict(losses=losses, headline=headline)


def _headline(books: Books, losses: list[Loss], efficiency: RunEfficiency) -> Headline:
    largest_gain = (losses[0].gain or 0) if losses else 0
    unexplained = books.ledger.unexplained / books.ledger.whole
    lowest = min(efficiency.parallel or 0, efficiency.hybrid or 1)
    if books.devices and efficiency.device:
        unexplained, lowest = 0, efficiency.device.parallel
    if unexplained > max(largest_gain, _WORTH_A_HEADLINE):
        return _where_unexplained(books, unexplained)
    if losses and (lowest < _EFFICIENT or largest_gain >= _WORTH_A_HEADLINE):
        return Headline("loss")
    return _where_work_is(books)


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
            return Headline("unexplained", "call", share, call.part * in_calls / whole, call)
    return Headline(
        "unexplained", max(elsewhere, key=elsewhere.__getitem__), share, time / whole if whole else 0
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
