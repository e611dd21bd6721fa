"""The words for a hang."""

from onlinetrace.model.calls import call_info
from onlinetrace.model.endings import CollectiveSide, Hang, StuckRanks
from onlinetrace.model.notices import RankList
from onlinetrace.report.wording.ranks import short_list, who
from onlinetrace.report.wording.stacks import place_of, whose

_MOST_GROUPS, _MOST_PEERS, _LONGEST_CYCLE = 6, 4, 6  # that a person would read
_NOT_WAITING = {
    "stopped": "stopped by a signal or a debugger",
    "finalized": "in or past MPI_Finalize",
    "aborted": "in MPI_Abort",
    "died": "dead",
    "outside": "outside any call",
}


def put_in_words(hang: Hang) -> None:
    """An earlier release left out the counts that the words need, so its words stay unless they are empty."""
    for group in hang.groups:
        if group.waiting_for_count is not None or not group.text:
            group.text = _where_stuck(group, hang)
    if any(group.waiting_for_count is not None for group in hang.groups) or not any(hang.lines):
        hang.lines = hang_lines(hang)


def hang_lines(hang: Hang) -> list[str]:
    return [_headline(hang), *(_where_stuck(group, hang) for group in hang.groups[:_MOST_GROUPS])]


def past_lines(hang: Hang) -> list[str]:
    what = "no rank got further" if hang.whole_job else "some ranks waited for others that could not answer"
    first = f"From {hang.since:.1f} s into the run, {what} for {hang.duration:.0f} s"
    return [_with_cause(first, hang, is_past=True), *hang.lines[1:]]


def _headline(hang: Hang) -> str:
    time = f"{hang.duration:.0f} s"
    if not hang.whole_job:
        return _with_cause(f"Part of the job hangs, after {time} without progress", hang)
    if any(call_info(group.call or "").role == "io" for group in hang.groups):
        return f"The job hangs, or its I/O is very slow: no rank has got further for {time}."
    if (
        hang.cause != "mismatch"
        and all(group.state != "outside" for group in hang.groups)
        and any(group.state == "polling" for group in hang.groups)
    ):
        return (
            f"No MPI call has completed for {time}. The job hangs, unless ranks work between "
            "their polls too little to be measured."
        )
    if not hang.cause:
        return f"The job seems to hang: no rank has got further for {time}."
    verb = "hangs" if hang.is_certain else "hangs or is very slow"
    return _with_cause(f"The job {verb}, after {time} without progress", hang)


def _with_cause(start: str, hang: Hang, is_past: bool = False) -> str:
    cause = (
        _mismatch(hang)
        if hang.cause == "mismatch"
        else _deadlock(hang)
        if hang.cause == "deadlock"
        else _stuck(hang, is_past)
    )
    return f"{start}: {cause}." if cause else f"{start}."


def _stuck(hang: Hang, is_past: bool) -> str:
    if not hang.stacks or (first := hang.stacks[0]).state == "waiting":
        return ""
    one, several = ("was", "were") if is_past else ("is", "are")
    verb = one if first.count == 1 or first.thread != "main" else several
    return f"{whose(first)} {verb} {first.state.replace('died', 'dead')} {place_of(first.frames)}".strip()


def _deadlock(hang: Hang) -> str:
    if not (cycle := hang.cycle):
        return "a deadlock"
    if len(cycle) == 1:
        return f"a deadlock, in which rank {cycle[0]} waits for itself"
    if len(cycle) > _LONGEST_CYCLE:
        return f"a deadlock, in which rank {cycle[0]} waits for rank {cycle[1]}, and so on round {len(cycle)} ranks"
    waits = "".join(f" waits for rank {rank}, which" for rank in cycle[1:])
    return f"a deadlock, in which rank {cycle[0]}{waits} waits for rank {cycle[0]}"


def _mismatch(hang: Hang) -> str:
    if len({side.call for side in hang.clash}) > 1:
        sides = (f"{_ranks(side)} called {side.call}" for side in hang.clash[:_MOST_PEERS])
        return f"the collectives do not match, as {' where '.join(sides)}"
    if hang.clash:
        sides = (
            f"{_ranks(side)} gave root {side.root}"
            for side in hang.clash[:_MOST_PEERS]
            if side.root is not None
        )
        return f"the roots of {hang.clash[0].call} do not match, as {' and '.join(sides)}"
    ended = [group for group in hang.groups if group.state == "finalized"]
    missed = next((group.call for group in hang.groups if group.call), "a collective")
    return f"the collectives do not match, as {_ranks(ended[0]) if ended else 'a rank'} ended without calling {missed}"


def _ranks(some: CollectiveSide | StuckRanks) -> str:
    return who(RankList(some.ranks, some.count))


def _where_stuck(group: StuckRanks, hang: Hang) -> str:
    ranks = _ranks(group).capitalize()
    if group.state == "outside":
        own = (
            stack
            for stack in hang.stacks
            if (stack.ranks, stack.thread) == (group.ranks, "main") and stack.frames
        )
        if stack := next(own, None):
            return f"{ranks}: {stack.state} {place_of(stack.frames)}."
    if group.state in _NOT_WAITING:
        return f"{ranks}: {_NOT_WAITING[group.state]}."
    tag = "" if group.tag is None else f" (tag {group.tag})"
    root = "" if group.root is None else f" with root {group.root}"
    code = f" at {group.code}" if group.code else ""
    whom = "" if hang.clash and not group.waiting_for else _for_whom(group)
    return f"{ranks}: {group.state} in {group.call or 'an MPI call'}{root}{code}{whom}{tag}."


def _for_whom(group: StuckRanks) -> str:
    if group.waiting_for is None:
        return ""
    if not group.waiting_for:
        return ", though every member has entered a collective there"
    if group.waiting_for.isdecimal():
        return f", for rank {group.waiting_for}"
    if len(group.peers) == group.count <= _MOST_PEERS:
        return "".join(f", rank {pair.rank} for rank {pair.peer}" for pair in group.peers)
    return f", for ranks {short_list(group.waiting_for, group.waiting_for_count)}"
