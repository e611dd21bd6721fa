"""What happens in each kind of loss, in words."""

from collections import defaultdict

from onlinetrace.answers.accounts import Entry
from onlinetrace.answers.places import Places, who
from onlinetrace.answers.totals import Totals
from onlinetrace.replay.dependencies import Kind
from onlinetrace.replay.losses import Loss, Spent

MOSTLY = 0.9
_ROLES: dict[Kind | None, str] = {Kind.LATE_SENDER: " (late sender)", Kind.LATE_RECEIVER: " (late receiver)"}


def what_happens(loss: Loss, entries: list[Entry], at: str, totals: Totals, places: Places) -> str:
    """`at` is the phrase for the loss's function or file and its places, with a space before it, or empty."""
    if loss == "off_cpu":
        return _off_cpu(totals)
    if loss == "transfer":
        return f"Calls take time beyond waiting for others' work, {_in_call(entries, places)}"
    late, waits = _together(entries).late_ranks, [entry for entry in entries if entry.part.kind is not None]
    if loss in ("io", "blocked"):
        state = "blocked, as by sleep or a lock," if loss == "blocked" else "in I/O,"
        alone = late and len(late) < totals.ranks and _time(waits) > _time(entries) / 4
        subject = _ranks(late if alone else set(), "is", "are")
        return f"{subject} {state}{at}".rstrip(",") + ", and others wait" * bool(alone)
    if loss == "service":
        where = _in_call(waits, places) if waits else "for that"
        return f"{_ranks(late, 'serves', 'serve')} the others too slowly, working{at}, and they wait {where}"
    if loss == "serial":
        alone = _time(entries) / (totals.ranks - 1) / totals.load["elapsed"]
        return (
            f"{_ranks(late, 'computes', 'compute')} alone{at}, for {alone:.1%} of the run, while the others wait "
            f"{_in_call(waits, places) if waits else 'for it'}"
        )
    if 2 * _time(waits) < _time(entries):
        return f"{_ranks(late, 'computes', 'compute')} longer than the others{at}"
    ranks, late = _together(waits).ranks, _together(waits).late_ranks
    whom = "each other" if len(ranks) > 1 and ranks == late else who(late) if late else "others"
    role = _ROLES.get(max(waits, key=lambda entry: entry.spent.time).part.kind, "")
    return f"{_ranks(ranks, 'waits', 'wait')} {_in_call(waits, places)} for {whom}{role}, computing{at}"


def waiting_place(entries: list[Entry], places: Places) -> str | None:
    """The code at which most of the waiting is."""
    times = defaultdict[str | None, float](float)
    for entry in entries:
        times[places.code(entry.part.site) if entry.part.kind is not None else None] += entry.spent.time
    return max(times, key=times.__getitem__)


def _time(entries: list[Entry]) -> float:
    return sum(entry.spent.time for entry in entries)


def _together(entries: list[Entry]) -> Spent:
    """Of those that are large enough to speak for the loss."""
    largest, together = max(entry.spent.time for entry in entries), Spent()
    for entry in entries:
        if 4 * entry.spent.time >= largest:
            together.add(entry.spent)
    return together


def _ranks(ranks: set[int], singular: str, plural: str) -> str:
    return f"{who(ranks).capitalize() if ranks else 'Ranks'} {singular if len(ranks) == 1 else plural}"


def _in_call(entries: list[Entry], places: Places) -> str:
    times = defaultdict[str, float](float)
    for entry in entries:
        times[places.call_at(entry.part.site)] += entry.spent.time
    call, time = max(times.items(), key=lambda item: item[1])
    return f"in {call}" if time > MOSTLY * _time(entries) else f"most of all in {call}"


def _off_cpu(totals: Totals) -> str:
    if crowded := totals.shared_cores:
        return (
            f"Ranks {crowded['ranks']} share cores {crowded['cores']} on {crowded['host']}. Inside MPI, "
            "waiting for a core cannot be told from transfer, so both are counted"
        )
    worst = totals.load.get("most_off_cpu")
    if worst and totals.ranks > 1 and 2 * worst["slept"] < worst["share"]:
        return f"Something else takes the CPU from the ranks, most of all from rank {worst['rank']}"
    return "Something else takes the CPU"
