"""Fills the accounts of a run or a stage, from the firmest evidence to the least firm."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from onlinetrace.answers.accounts import Accounts, Entry
from onlinetrace.answers.places import Places
from onlinetrace.answers.regions import MOST_BLIND, Standing
from onlinetrace.answers.totals import ABSENT, Service, Totals, call_of
from onlinetrace.model.calls import call_info
from onlinetrace.replay.calls import POLLING
from onlinetrace.replay.changes import ALONE, ONE_RANKS, THROUGHOUT
from onlinetrace.replay.dependencies import Kind
from onlinetrace.replay.losses import Loss, Pair, Part, Spent
from onlinetrace.store.layout import Json

WAITS: tuple[Loss, ...] = ("imbalance", "serial", "serialisation", "off_cpu", "blocked")
# A region is a sample, so it may also divide as much again of a call as it shows. More is of another kind.
_SAMPLING = 1.0


def account(totals: Totals, standing: list[Standing], places: Places) -> Accounts:
    accounts = Accounts(totals.whole, totals.useful, totals.calls)
    shown = _shown_by_regions(totals, standing)
    _take_bursts(accounts, totals)
    _take_file_calls(accounts, places)
    _take_waits_beside_bursts(accounts, totals, shown, places)
    _take_as_shown(accounts, shown)
    _take_late_service(accounts, totals)
    _take_uneven_loads(accounts, totals)
    _take_ours(accounts, totals)
    _take_as_shown(
        accounts, {part: replace(spent, time=_SAMPLING * spent.time) for part, spent in shown.items()}
    )
    _tell_io(accounts, totals)
    _tell_serial(accounts, totals)
    accounts.yields = _yields(accounts, totals, standing)
    if any(each.replayed.blind <= MOST_BLIND for each in standing):
        accounts.transfer = accounts.gain("transfer")
    if totals.shared_cores:  # ranks give their core up inside MPI, where a replay sees only a slow transfer
        for entry in accounts.of("transfer"):
            accounts.move(entry, "off_cpu")
    return accounts


def _scales(totals: Totals, standing: list[Standing]) -> list[float]:
    """For each region, what turns its nanoseconds into the seconds that it stands for."""
    return [totals.whole * each.weight / each.replayed.study.rank_time for each in standing]


def _shown_by_regions(totals: Totals, standing: list[Standing]) -> dict[Part, Spent]:
    """The time that the regions show for each call, times the exact number of such calls."""
    parts = defaultdict[Part, Spent](Spent)
    counts, off_cpu = defaultdict[Pair, float](float), defaultdict[Loss, float](float)
    for (_, replayed, _), scale in zip(standing, _scales(totals, standing), strict=True):
        for part, spent in replayed.study.parts.items():
            if totals.service and part.loss in WAITS and _is_for(totals.service, part, spent):
                part = part._replace(loss="service")
            # An ideal network also does away with the waiting that unpaired calls hide and pass on.
            if part.loss != "transfer" or part.kind is None or replayed.blind <= MOST_BLIND:
                parts[part].add(spent, scale)
        for pair, count in replayed.study.counts.items():
            counts[pair] += scale * count * 1e9
        for loss, time in replayed.study.off_cpu.items():
            off_cpu[loss] += scale * time
    # Regions may have been kept while the machine was busier than it mostly was.
    exact = totals.off_cpu
    calmer = {loss: min(exact[loss] / time, 1) for loss, time in off_cpu.items() if time}
    for part, spent in parts.items():
        if part.call and part.call != POLLING:  # the number of polls tells of waiting
            spent.time *= totals.counts.get(part.call, 0) / counts[part.call]
        spent.time *= calmer.get(part.loss, 1)
    return parts


def _is_for(service: Service, part: Part, spent: Spent) -> bool:
    return bool(
        spent.late_ranks <= service.ranks if spent.late_ranks else part.burst and part.burst == service.burst
    )


def _take_late_service(accounts: Accounts, totals: Totals) -> None:
    """Ranks with less to do than those that serve them wait for as long, wherever that may be."""
    if service := totals.service:
        shown = accounts.share(accounts.of("service")) * accounts.whole
        late = totals.ranks * (service.useful - totals.load["max"]) - shown
        accounts.take_from_calls(
            Part("service", None, service.burst), Spent(late, late_ranks={service.slowest})
        )
        accounts.most_gain = max(1 - service.useful / totals.load["elapsed"], 0)


def _take_as_shown(accounts: Accounts, shown: dict[Part, Spent]) -> None:
    """Where a call has less time left than is shown, each part gives way alike."""
    wanted = defaultdict[Pair | None, float](float)
    for part, spent in shown.items():
        wanted[part.call] += spent.time
    fits = {call: min(accounts.calls[call] / time, 1) for call, time in wanted.items() if call and time}
    for part, spent in shown.items():
        if part.call in fits:
            accounts.take(part, replace(spent, time=spent.time * fits[part.call]), replayed=True)


def _take_bursts(accounts: Accounts, totals: Totals) -> None:
    """A burst that is blocked and does I/O is taken to be blocked in that I/O."""
    own, io = totals.off_cpu, totals.ranks * totals.load.get("io", 0)
    for pair, each in totals.io.items():
        taken = accounts.take(Part("io", None, pair), Spent(min(each.time, io)))
        io -= taken
        own["blocked"] -= min(taken, totals.edge_loads.get(pair, {}).get("blocked", taken), own["blocked"])
    accounts.take(Part("io", None), Spent(io))
    for pair, edge in totals.edge_loads.items():
        blocked = Spent(min(edge["blocked"] - edge.get("io", 0), own["blocked"]))
        own["blocked"] -= accounts.take(Part("blocked", None, pair), blocked)
    for loss, time in own.items():
        accounts.take(Part(loss, None), Spent(time))


def _take_file_calls(accounts: Accounts, places: Places) -> None:
    for call, time in list(accounts.calls.items()):
        if call_info(places.call(call[1])).role == "io":
            accounts.take(Part("io", call, site=call[1]), Spent(time))


def _excess(edge: Json, ranks: int) -> dict[Loss, float]:
    """By cause, how much longer that many ranks would be there if all were like the slowest."""
    left, blocked, preempted = (
        max(ranks * edge["slowest"][name] - edge[name], 0) for name in ("burst_time", "blocked", "preempted")
    )
    blocked = min(blocked, left)
    preempted = min(preempted, left - blocked)
    return {"blocked": blocked, "off_cpu": preempted, "imbalance": left - blocked - preempted}


def _split(time: float, pair: Pair, excess: dict[Loss, float]) -> Iterator[tuple[Part, float]]:
    for loss, part in excess.items():
        if part > 0 and time > 0:
            yield Part(loss, None, None if loss == "off_cpu" else pair), time * part / sum(excess.values())


def _take_waits_beside_bursts(
    accounts: Accounts, totals: Totals, shown: dict[Part, Spent], places: Places
) -> None:
    """Where one rank is longer in a burst, and the others as much longer in the call after it, they wait for it."""
    known = defaultdict[Pair | None, float](float)
    for part, spent in shown.items():
        known[part.call] += spent.time * (part.loss in (*WAITS, "service"))
    for pair, edge in totals.edge_loads.items():
        call, slowest, excess = call_of(pair, places), edge["slowest"], _excess(edge, edge["ranks"])
        longer = (
            accounts.calls[call]
            if call == ABSENT
            else edge["call_time"] - edge["ranks"] * slowest["call_time"]
        )
        waited = min(sum(excess.values()), longer) - known[call]
        role = call_info(places.call(pair[1])).role
        kind = {"send": Kind.LATE_RECEIVER, "collective": Kind.COLLECTIVE, "lifecycle": Kind.COLLECTIVE}.get(
            role, Kind.LATE_SENDER
        )
        for part, time in _split(waited, pair, excess):
            late = {slowest["rank"]}
            accounts.take(part._replace(call=call, kind=kind, site=pair[1]), Spent(time, late_ranks=late))


def _take_uneven_loads(accounts: Accounts, totals: Totals) -> None:
    """A rank with less to do than the slowest waits for as long, wherever that may be."""

    def uneven(loads: list[Json]) -> float:
        return float(totals.ranks * sum(load["max"] - load["mean"] for load in loads))

    loads = max([totals.load], totals.stages + totals.unsettled, key=uneven)
    waits, explained = (
        [each for each in accounts.of(*WAITS) if each.part.call],
        defaultdict[Pair | None, float](float),
    )
    for entry in waits:
        explained[entry.part.burst] += entry.spent.time
    slowest = {load["slowest"] for load in loads + totals.unsettled if 10 * uneven([load]) >= uneven(loads)}
    excesses = {
        pair: _excess(edge, totals.ranks)
        for pair, edge in totals.edge_loads.items()
        if edge["slowest"]["rank"] in slowest
    }
    room = {pair: max(sum(excess.values()) - explained[pair], 0) for pair, excess in excesses.items()}
    # Regions may show waiting that evens out over the ranks, so what lies outside them is also judged alone.
    outside = uneven(totals.unsettled) - sum(entry.spent.time for entry in waits if not entry.replayed)
    time = max(uneven(loads) - sum(explained.values()), min(outside, sum(room.values())))
    time = min(time, accounts.unexplained)
    placed = min(time, sum(room.values()))
    for pair in filter(room.get, excesses):
        late = {totals.edge_loads[pair]["slowest"]["rank"]}
        for part, own in _split(placed * room[pair] / sum(room.values()), pair, excesses[pair]):
            accounts.take_from_calls(part, Spent(own, late_ranks=late))
    accounts.take_from_calls(Part("imbalance", None), Spent(time - placed, late_ranks=slowest))


def _take_ours(accounts: Accounts, totals: Totals) -> None:
    """While our processes keep a rank of each host off its core, all the others may wait."""
    accounts.take(Part("onlinetrace", None), Spent(totals.recorder))
    ours = min(totals.taken * totals.hosts / max(totals.off_cpu["off_cpu"], 1e-9), 1)
    moved = ours * accounts.share(accounts.of("off_cpu")) * accounts.whole
    for entry in accounts.of("off_cpu"):
        accounts.move(entry, "onlinetrace", ours)
    accounts.take_from_calls(Part("onlinetrace", None), Spent(totals.taken * totals.ranks - moved))


def _tell_io(accounts: Accounts, totals: Totals) -> None:
    """Waiting for a burst is waiting for I/O as far as the slowest rank's I/O explains it, or the burst is I/O."""
    waits = defaultdict[Pair | None, list[Entry]](list)
    for entry in accounts.of(*WAITS):
        waits[entry.part.burst] += [entry] if entry.part.call else []
    for pair, io in totals.io.items():
        blocked = [entry for entry in waits[pair] if entry.part.loss == "blocked"]
        others = [entry for entry in waits[pair] if entry.part.loss != "blocked"]
        left = io.excess - io.of_blocked * sum(entry.spent.time for entry in blocked)
        share = min(max(left / max(sum(entry.spent.time for entry in others), 1e-9), io.of_burst), 1)
        for entries, part in (blocked, io.of_blocked), (others, share):
            for entry in entries:
                accounts.move(entry, "io", part)


def _tell_serial(accounts: Accounts, totals: Totals) -> None:
    """Ranks that work alone by turns are serialised. Serial work is one rank's."""
    entries, waited = accounts.of("imbalance", "serialisation"), defaultdict[Pair | None, float](float)
    for entry in entries:
        waited[entry.part.burst] += entry.spent.time
    alone: dict[Pair | None, int] = {}
    # Blame that is passed on can return to the rank itself, so only the others' time outside bursts counts.
    idle = (totals.ranks - 1) * totals.load["elapsed"] - (totals.useful - totals.load["max"])
    for pair, edge in totals.edge_loads.items():
        own = edge["slowest"]["burst_time"]
        others = own * (totals.ranks - 1)
        # Waiting while that rank was kept off its core is another loss.
        through = waited[pair] + edge["slowest"]["preempted"] * (totals.ranks - 1)
        if edge["burst_time"] - own <= ALONE * others and min(through, idle) >= THROUGHOUT * others:
            alone[pair] = edge["slowest"]["rank"]
    turns = defaultdict[int | None, float](float)
    for entry in accounts.of("serialisation"):
        turns[alone.get(entry.part.burst)] += entry.spent.time
    for entry in entries:
        rank = alone.get(entry.part.burst)
        if rank is not None and (
            entry.part.loss == "imbalance" or turns[rank] > ONE_RANKS * sum(turns.values())
        ):
            accounts.move(entry, "serial")


def _yields(accounts: Accounts, totals: Totals, standing: list[Standing]) -> dict[Loss, float]:
    """Time that a rank would otherwise spend waiting is no gain. Only a replay can tell how much that is."""
    lost, saved = defaultdict[Loss, float](float), defaultdict[Loss, float](float)
    for (_, replayed, _), scale in zip(standing, _scales(totals, standing), strict=True):
        for loss in replayed.study.lost if replayed.blind <= MOST_BLIND else ():
            lost[loss] += scale * replayed.study.lost[loss]
            saved[loss] += scale * replayed.study.saved[loss]
    found = {}
    for loss in filter(lost.get, lost):
        held = min(lost[loss] / max(accounts.share(accounts.of(loss)) * accounts.whole, 1e-9), 1)
        held = 1 if loss == "transfer" else held
        found[loss] = held * saved[loss] / lost[loss] + 1 - held
    return found
