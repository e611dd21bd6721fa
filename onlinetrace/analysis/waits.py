"""The largest waits: who waits in which call, and for whom."""

from collections import defaultdict

from onlinetrace.analysis.books import Books
from onlinetrace.analysis.ledger import Entry
from onlinetrace.model.detail import Pair
from onlinetrace.model.findings import Wait, WaitCause
from onlinetrace.model.notices import RankList
from onlinetrace.replay.dependencies import WaitKind
from onlinetrace.replay.waiting import State

_MOST_WAITS, _SMALLEST_WAIT = 8, 0.0005  # the latter is a share of the ranks' time
# What the late rank was doing, by the column of the waiting.
_STATES = {"blocked": State.BLOCKED, "io": State.BLOCKED, "off_cpu": State.OFF_CPU, "transfer": State.IN_MPI}


def largest_waits(books: Books) -> list[Wait]:
    alike = defaultdict[tuple[int, WaitKind, Pair | None, State], list[Entry]](list)
    for entry in books.ledger.entries:
        if entry.wait is not None and entry.column != "onlinetrace":
            alike[entry.site, entry.wait, entry.burst, _STATES.get(entry.column, State.COMPUTING)].append(
                entry
            )
    shares = {key: books.ledger.share(entries) for key, entries in alike.items()}
    waits, sites = [], books.sites
    for key in sorted(shares, key=shares.__getitem__, reverse=True)[:_MOST_WAITS]:
        (site, kind, burst, state), entries = key, alike[key]
        late = set[int]().union(*(entry.late_ranks for entry in entries))
        if shares[key] < _SMALLEST_WAIT or not late:
            continue
        waiting = RankList.of(
            set[int]().union(*(entry.ranks for entry in entries)) or books.totals.members - late
        )
        cluster, listed = next((entry.cluster for entry in entries if entry.cluster), None), RankList.of(late)
        code = sites.burst(*burst) if burst else None
        cause = WaitCause(listed.ranks, state.value, code, cluster if burst else None, listed.count)
        call = sites.call(site), sites[site].code
        waits.append(Wait(kind.name.lower(), waiting.ranks, shares[key], *call, cause, waiting.count))
    return waits
