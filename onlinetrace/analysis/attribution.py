"""Enters into the ledger what the measurements show, from the firmest evidence to the least firm.

The kinds of loss in losses/ then claim these entries.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from onlinetrace.analysis.ledger import WAITING, Entry, Ledger, time_of
from onlinetrace.analysis.replays import Standing
from onlinetrace.analysis.totals import ABSENT, ExactTotals
from onlinetrace.model.calls import call_info
from onlinetrace.model.detail import EdgeLoad, Pair
from onlinetrace.model.measured import Load
from onlinetrace.replay.calls import POLLING
from onlinetrace.replay.dependencies import WaitKind
from onlinetrace.replay.losses import Part, Spent

_WAITS_BY_ROLE = {
    "send": WaitKind.LATE_RECEIVER,
    "collective": WaitKind.COLLECTIVE,
    "lifecycle": WaitKind.COLLECTIVE,
}
_NOTABLY_UNEVEN = (
    0.1  # the part of all uneven load that a stretch must have for its slowest rank to be blamed
)


def filled_ledger(totals: ExactTotals, regions: list[Standing], hosts: int) -> Ledger:
    ledger = Ledger(totals.whole, totals.useful, totals.call_times)
    shown = _shown_by_regions(totals, regions)
    _take_measured(ledger, totals)
    _take_waits_beside_bursts(ledger, totals, shown)
    _take_as_shown(ledger, shown)
    _take_uneven_loads(ledger, totals, regions)
    _take_our_delay(ledger, totals, hosts)
    # A region is a sample, so it may also divide as much again of a call as it shows. More is of another kind.
    _take_as_shown(ledger, shown)
    _move_time_without_a_core(ledger, totals)
    return ledger


def _take_measured(ledger: Ledger, totals: ExactTotals) -> None:
    """I/O with its text, the kernel's work and time off the CPU.

    A burst that is blocked and does I/O is taken to be blocked in that I/O.
    """
    io_left, blocked_left = totals.ranks * totals.load.io, totals.blocked
    for pair, io in totals.io.items():
        taken = ledger.take(Entry("io", min(io.time, io_left), burst=pair))
        edge = totals.edge_loads.get(pair)
        io_left -= taken
        blocked_left -= min(taken, edge.blocked if edge else taken, blocked_left)
    ledger.take(Entry("io", io_left))
    for pair, edge in totals.edge_loads.items():
        blocked_left -= ledger.take(Entry("blocked", min(edge.blocked - edge.io, blocked_left), burst=pair))
    ledger.take(Entry("off_cpu", totals.preempted))
    ledger.take(Entry("blocked", blocked_left))
    for (state, burst), time in totals.sampled.items():
        ledger.take(Entry("io" if state == "text" else state, time, burst=burst))
    for call, time in totals.call_times.items():
        if call_info(totals.sites.call(call[1])).role == "io":
            ledger.take(Entry("io", time, call, site=call[1]))


def _shown_by_regions(totals: ExactTotals, regions: list[Standing]) -> list[Entry]:
    """The time that the regions show for each call, times the exact number of such calls."""
    parts = defaultdict[Part, Spent](Spent)
    counts, off_cpu = defaultdict[Pair, float](float), defaultdict[str, float](float)
    for region in regions:
        study, scale = region.replayed.study, region.seconds_per_nanosecond(totals.whole)
        for part, spent in study.parts.items():
            if part.column != "transfer" or _is_transfer(part, region, totals):
                parts[part].add(spent, scale)
        for call, count in study.counts.items():
            counts[totals.listed(call)] += scale * count * 1e9
        for column, nanoseconds in study.off_cpu.items():
            off_cpu[column] += scale * nanoseconds
    # Regions may have been kept while the machine was busier than it mostly was.
    exact = {"off_cpu": totals.preempted, "blocked": totals.blocked}
    calmer = {column: min(exact[column] / time, 1) for column, time in off_cpu.items() if time}
    entries = []
    for part, spent in parts.items():
        call, time = totals.listed(part.call), spent.time * calmer.get(part.column, 1)
        if call != POLLING:  # the number of polls tells of waiting
            time *= totals.call_counts.get(call, 0) / counts[call]
        who = spent.ranks, spent.late_ranks, spent.cluster
        entries.append(Entry(part.column, time, call, part.burst, part.kind, part.site, *who, replayed=True))
    return entries


def _is_transfer(part: Part, region: Standing, totals: ExactTotals) -> bool:
    """A function that we do not know, such as a device's in an imported trace, may wait for anything.

    A wait for a rank that is inside a call may be one that an unpaired call hides and passes on.
    """
    is_known = bool(call_info(totals.sites.call(part.site)).family)
    return is_known and (part.kind is None or region.replayed.is_paired)


def _take_as_shown(ledger: Ledger, shown: list[Entry]) -> None:
    """Where a call has less time left than is shown, each part gives way alike."""
    wanted = defaultdict[Pair | None, float](float)
    for entry in shown:
        wanted[entry.call] += entry.time
    fits = {call: min(ledger.calls[call] / time, 1) for call, time in wanted.items() if call and time}
    for entry in shown:
        if entry.call in fits:
            ledger.take(replace(entry, time=entry.time * fits[entry.call]))


def _excess(edge: EdgeLoad, ranks: int, elsewhere: float = 0) -> dict[str, float]:
    """By column, how much longer that many ranks would be there if all were like the slowest."""
    whole = max(ranks * edge.slowest.burst_time - edge.burst_time - elsewhere, 0)
    blocked = min(max(ranks * edge.slowest.blocked - edge.blocked, 0), whole)
    preempted = min(max(ranks * edge.slowest.preempted - edge.preempted, 0), whole - blocked)
    return {"blocked": blocked, "off_cpu": preempted, "imbalance": whole - blocked - preempted}


def _waits_for(edge: EdgeLoad, time: float, excess: dict[str, float]) -> Iterator[Entry]:
    """So much waiting for the rank that is slowest there, divided as its excess is."""
    for column, part in excess.items():
        if part > 0 and time > 0:
            burst = None if column == "off_cpu" else edge.pair
            yield Entry(
                column, time * part / sum(excess.values()), burst=burst, late_ranks={edge.slowest.rank}
            )


def _take_waits_beside_bursts(ledger: Ledger, totals: ExactTotals, shown: list[Entry]) -> None:
    """Where one rank is longer in a burst, and the others as much longer in the call after it, they wait for it."""
    shown_waits = defaultdict[Pair | None, float](float)
    for entry in shown:
        shown_waits[entry.call] += entry.time * (entry.column in WAITING)
    for pair, edge in totals.edge_loads.items():
        call, excess = totals.listed(totals.call_of(pair)), _excess(edge, edge.ranks)
        longer = (
            ledger.calls[call] if call == ABSENT else edge.call_time - edge.ranks * edge.slowest.call_time
        )
        wait = _WAITS_BY_ROLE.get(call_info(totals.sites.call(edge.site)).role, WaitKind.LATE_SENDER)
        for entry in _waits_for(edge, min(sum(excess.values()), longer) - shown_waits[call], excess):
            ledger.take(replace(entry, call=call, wait=wait, site=edge.site))


def _take_uneven_loads(ledger: Ledger, totals: ExactTotals, regions: list[Standing]) -> None:
    """A rank with less to do than the slowest waits for as long, wherever that may be."""

    def uneven(loads: list[Load]) -> float:
        return totals.ranks * sum(load.max - load.mean for load in loads)

    loads = max([totals.load], totals.stage_loads + totals.unsettled_loads, key=uneven)
    service = totals.service
    waits = [
        entry
        for entry in ledger.in_columns(*WAITING)
        if entry.call and not (service and service.is_awaited(entry.late_ranks, entry.burst))
    ]
    explained = defaultdict[Pair | None, float](float)
    for entry in waits:
        explained[entry.burst] += entry.time
    notable = (
        load for load in loads + totals.unsettled_loads if uneven([load]) >= _NOTABLY_UNEVEN * uneven(loads)
    )
    slowest = {load.slowest for load in notable}
    excesses = _excesses_of(
        slowest, totals, set[Pair]().union(*(region.replayed.pairs for region in regions))
    )
    room = {pair: max(sum(excess.values()) - explained[pair], 0) for pair, excess in excesses.items()}
    all_room = sum(room.values())
    # Regions may show waiting that evens out over the ranks, so what lies outside them is also judged alone.
    outside = uneven(totals.unsettled_loads) - time_of(entry for entry in waits if not entry.replayed)
    time = min(max(uneven(loads) - time_of(waits), min(outside, all_room)), ledger.unexplained)
    placed = min(time, all_room)
    for pair in filter(room.get, excesses):
        for entry in _waits_for(totals.edge_loads[pair], placed * room[pair] / all_room, excesses[pair]):
            ledger.take_from_calls(entry)
    ledger.take_from_calls(Entry("imbalance", time - placed, late_ranks=slowest))


def _excesses_of(slowest: set[int], totals: ExactTotals, replayed: set[Pair]) -> dict[Pair, dict[str, float]]:
    """At the pairs of sites where one of these ranks is the slowest.

    Ranks that never come to a pair need not be idle meanwhile: a master, or a rank at a border, runs the others'
    code between sites of its own. A replay has shown whether they wait. Without one, their time counts at the
    pairs that begin, or that end, at the same site and that also only some ranks have.
    """
    after, before = defaultdict[int, float](float), defaultdict[int, float](float)
    of_some = {
        pair: edge
        for pair, edge in totals.edge_loads.items()
        if edge.ranks < totals.ranks and pair not in replayed
    }
    for edge in of_some.values():
        after[edge.previous] += edge.burst_time
        before[edge.site] += edge.burst_time
    excesses = {}
    for pair, edge in totals.edge_loads.items():
        if edge.slowest.rank in slowest:
            elsewhere = max(after[edge.previous], before[edge.site]) - edge.burst_time
            excesses[pair] = (
                _excess(edge, totals.ranks, elsewhere) if pair in of_some else _excess(edge, edge.ranks)
            )
    return excesses


def _take_our_delay(ledger: Ledger, totals: ExactTotals, hosts: int) -> None:
    """While our processes keep a rank of each host off its core, all the others may wait."""
    polls = totals.call_counts.get(POLLING, 0) / max(sum(totals.call_counts.values()), 1)
    in_polls = ledger.take(Entry("onlinetrace", polls * totals.recorder_time, POLLING))
    ledger.take(Entry("onlinetrace", totals.recorder_time - in_polls))
    off_cpu = ledger.in_columns("off_cpu")
    # A rank can also lose its core inside a call, which is not in `preempted`.
    all_delays = max(totals.preempted, time_of(off_cpu) / totals.ranks, 1e-9)
    our_part = min(totals.our_delay * hosts / all_delays, 1)
    in_calls = totals.our_delay * totals.ranks - our_part * time_of(off_cpu)
    for entry in off_cpu:
        ledger.move(entry, "onlinetrace", "onlinetrace", our_part)
    ledger.take_from_calls(Entry("onlinetrace", in_calls))


def _move_time_without_a_core(ledger: Ledger, totals: ExactTotals) -> None:
    """A rank that loses its core inside a call holds up the others, and a replay takes that for transfer.

    As far as the calls wait for work anyway, it does no harm. What the regions have put down to lost cores,
    beyond what the bursts can account for, is the same time.
    """
    beyond_bursts = max(time_of(ledger.of("off_cpu")) - totals.ranks * totals.preempted, 0)
    lost = totals.ranks * ((totals.load.preempted_in_calls or 0) - totals.our_delay) - beyond_bursts
    if lost <= 0:
        return
    transfers = ledger.of("transfer")
    waits = [entry for entry in ledger.of("imbalance", "serialisation", "blocked") if entry.call]
    part = min(lost / max(time_of(transfers + waits) + ledger.unexplained, 1e-9), 1)
    # A short region may show more waiting than all the bursts of the run could have caused.
    for_work = min((totals.ranks - 1) * totals.useful / max(time_of(waits), 1e-9), 1)
    for entries, moved in (transfers, part), (waits, part * (1 - for_work)):
        for entry in entries if moved else ():
            ledger.move(entry, "off_cpu", "off_cpu", moved)
    ledger.take_from_calls(Entry("off_cpu", part * ledger.unexplained))
