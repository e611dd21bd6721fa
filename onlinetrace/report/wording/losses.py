"""The words for each cause of loss: a `summary` for the first sentence, and a `text` that stands by itself."""

from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

from onlinetrace.model.findings import LEAST_PART, NEARLY_ALL, Evidence, Loss, RankMove, Straggler
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import RankList
from onlinetrace.model.work import FunctionName
from onlinetrace.report.wording.code import at, function_at, in_call
from onlinetrace.report.wording.ranks import who
from onlinetrace.report.words import short_names
from onlinetrace.units import format_size, format_time, several

_ROLES = {"late_sender": " (late sender)", "late_receiver": " (late receiver)"}
_IDLE_THREADS = {
    "imbalance": "threads have uneven work in the parallel region at {}",
    "runtime": "threads wait for the runtime or for locks in the parallel region at {}",
    "unused": "the parallel region at {} uses only some of the threads",
    "serial": "one thread runs the serial code before the parallel region at {}",
    "at_the_end": "one thread runs the serial code after the last parallel region",
}
_REASONS = {"serial": "serial code", "imbalance": "imbalance", "runtime": "scheduling"}
_LOADERS = {"io": "reading files", "blocked": "blocked, as by sleep or by the loader's workers"}


class Subject(NamedTuple):
    """A loss that is being put in words."""

    loss: Loss
    evidence: Evidence
    measured: Measured

    @property
    def place(self) -> str:
        """Such as ` at a.c:3-9`. A gain is for all the places, so one of them is named only with its part."""
        loss, count = self.loss, self.evidence.place_count
        part = loss.places[0].share / loss.share if loss.places and loss.share else 0
        if part < LEAST_PART:
            return f", spread over {count:,} places" if count > 1 else ""
        return f"{_of_it(part)} {at(loss.places[0].code)}"

    @property
    def function(self) -> FunctionName | None:
        function = self.evidence.function
        return function if function and function.says_where else None

    @property
    def where(self) -> str:
        """The function or the files, if they are known, and the place."""
        if self.function:
            part = self.evidence.function_part
            how_much = "" if part > NEARLY_ALL else " mostly" if part > 1 / 2 else " partly"
            about = f"{how_much} in {function_at(self.function)}"
        elif self.evidence.files:
            about = f", {_access(self)}"
        else:
            return self.place
        return about + ("," + self.place.removeprefix(",") if self.place else "")

    def waits_in(self, otherwise: str) -> str:
        return in_call(self.evidence.waits_in) if self.evidence.waits_in else otherwise


class LossWords(NamedTuple):
    name: str
    fix: str
    what: Callable[[Subject], str] | None = None  # happens; by default its name and place
    summary: Callable[[Subject], str] | None = None  # by default likewise
    whose: str = "ranks'"  # time its share is of
    saves: str = "would save"


def _of_it(part: float) -> str:
    return "" if part > NEARLY_ALL else f", {part:.0%} of it"


def _subject(ranks: RankList | None, singular: str, plural: str) -> str:
    return f"{who(ranks).capitalize() if ranks else 'Ranks'} {singular if ranks and ranks.count == 1 else plural}"


def _waiting(subject: Subject) -> str:
    evidence = subject.evidence
    if evidence.waiting_part < 1 / 2:
        return f"{_subject(evidence.late, 'computes', 'compute')} longer than the others{subject.where}"
    whom = who(evidence.late) if evidence.late else "others"
    if evidence.waiting and evidence.waiting.count > 1 and evidence.waiting == evidence.late:
        whom = "each other"
    waits, role = _subject(evidence.waiting, "waits", "wait"), _ROLES.get(evidence.wait_kind or "", "")
    return f"{waits} {subject.waits_in('')} for {whom}{role}, computing{subject.where}"


def _serial(subject: Subject) -> str:
    computes, alone = (
        _subject(subject.evidence.late, "computes", "compute"),
        subject.evidence.figures["alone"],
    )
    others_wait = f"the others wait {subject.waits_in('for it')}"
    return f"{computes} alone{subject.where}, for {alone:.1%} of the run, while {others_wait}"


def _service(subject: Subject) -> str:
    serves = _subject(subject.evidence.late, "serves", "serve")
    return f"{serves} the others too slowly, working{subject.where}, and they wait {subject.waits_in('for that')}"


def _late_service(subject: Subject) -> str:
    late = subject.evidence.late
    return f"the service {who(late) if late else 'ranks'} being late{_briefly_where(subject)}"


def _not_computing(state: str, subject: Subject) -> str:
    late = subject.evidence.late
    where = "," + subject.where.removeprefix(",") if subject.where else ""
    if late and late.count < subject.measured.ranks and subject.evidence.waiting_part > 1 / 4:
        return f"{_subject(late, 'is', 'are')} {state}{where}, and others wait"
    return f"Ranks are {state}{where}"


def _access(subject: Subject) -> str:
    """Such as `writing state.bin (503 MB) every 400 iterations`."""
    series, every = subject.evidence.files, subject.evidence.figures.get("every")
    assert series
    name = PurePath(series.path).name + (" and files like it" if series.several else "")
    if series.bytes_read >= series.bytes_written:
        return f"reading {name} ({format_size(series.bytes_read)})"
    writing = f"writing {name} ({format_size(series.bytes_written)})"
    if series.times <= 1:
        return f"{writing} once" if series.times else writing
    if every:
        return f"{writing} every {every:,.0f} iterations, {series.times:,} times in all"
    return (
        f"{writing} {series.times:,} times, or every {format_time(subject.measured.elapsed / series.times)}"
    )


def _off_cpu(subject: Subject) -> str:
    placement, late = subject.measured.placement, subject.evidence.late
    if placement and placement.shared_cores:
        crowded = placement.shared_cores[0]
        return (
            f"Ranks {crowded.ranks} share cores {crowded.cores} on {crowded.host}. Inside MPI, "
            "waiting for a core cannot be told from transfer, so both are counted"
        )
    return "Something else takes the CPU" + (f" from the ranks, most of all from {who(late)}" if late else "")


def _idle_threads(subject: Subject) -> str:
    """Where most of them are."""
    loss, evidence = subject.loss, subject.evidence
    place = loss.places[0] if loss.places and evidence.case != "at_the_end" else None
    part = place.share / loss.share if place else None
    if part is not None and part < LEAST_PART:
        return f"spread over {evidence.place_count:,} parallel regions"
    where = _IDLE_THREADS[evidence.case].format(place and short_names(place.code))
    if evidence.function and evidence.case in ("serial", "at_the_end"):
        where += f", above all {function_at(evidence.function)}"
    return f"{'most of all' if part is None or part > NEARLY_ALL else f'{part:.0%} of it'} where {where}"


def _threads(subject: Subject) -> str:
    reasons = sorted(subject.evidence.figures.items(), key=lambda item: -item[1])
    split = ", ".join(f"{_REASONS[reason]} {part:.0%}" for reason, part in reasons)
    return f"Threads are idle ({split}), {_idle_threads(subject)}"


def _waiting_for_input(subject: Subject) -> str:
    late, place = subject.evidence.straggler, subject.loss.place
    what = _lag(late, subject.measured) if late else "steps wait for their batches"
    return f"{what} {at(place)}" if place else what


def _input(subject: Subject) -> str:
    what, function = _waiting_for_input(subject), subject.evidence.function
    computing = f"computing in {function_at(function)}" if function and function.says_where else "computing"
    return f"{what[0].upper()}{what[1:]}, mostly {_LOADERS.get(subject.evidence.case, computing)}, and others may wait"


def _idle_devices(subject: Subject) -> str:
    function = subject.evidence.function
    return "devices waiting for the host" + (
        f", whose largest function is {function_at(function)}" if function else ""
    )


def _of_devices(name: str, fix: str, summary: Callable[[Subject], str] | None = None) -> LossWords:
    say = summary or (lambda subject: name.format(**subject.evidence.figures))
    return LossWords(name, fix, lambda subject: f"Time goes to {say(subject)}", say, "devices'")


# By the name of the cause, or by `name/case`.
WORDS = {
    "imbalance": LossWords("load imbalance", "spreading that work evenly", _waiting),
    "serialisation": LossWords("serialisation", "overlapping that work with theirs", _waiting),
    "serial": LossWords("serial work", "sharing that work among all ranks", _serial),
    "service": LossWords("a late service group", "a faster service", _service, _late_service),
    "transfer": LossWords(
        "transfer",
        "hiding or removing that transfer",
        lambda subject: f"Calls take time beyond waiting for others' work, {subject.waits_in('')}",
    ),
    "off_cpu": LossWords("time off the CPU", "a core of its own for each rank", _off_cpu),
    "io": LossWords(
        "I/O", "doing it less often, or in the background,", lambda subject: _not_computing("in I/O", subject)
    ),
    "system": LossWords(
        "time in the kernel",
        "doing without it, as by keeping memory instead of freeing it,",
        lambda subject: (
            f"The kernel works for the ranks, as on page faults{',' * bool(subject.function)}{subject.where}"
        ),
    ),
    "blocked": LossWords(
        "time blocked off the CPU",
        "doing without that",
        lambda subject: _not_computing("blocked, as by sleep or a lock", subject),
    ),
    "threads": LossWords(
        "idle threads",
        "keeping them all at work",
        _threads,
        lambda subject: f"idle threads, {_idle_threads(subject)}",
        "threads'",
    ),
    "input": LossWords(
        "input",
        "loading ahead, as with more workers,",
        _input,
        lambda subject: f"input, where {_waiting_for_input(subject)}",
        saves="would save up to",
    ),
    "idle_devices": _of_devices("idle devices", "launching work at once", _idle_devices),
    "idle_devices/latency": _of_devices(
        "the latency of launches and waits", "having fewer and longer kernels"
    ),
    "device_copies": _of_devices("copies that no kernel hides", "hiding or removing them"),
    "device_collectives": _of_devices(
        "transfer in collectives that no kernel hides", "hiding or removing it"
    ),
    "uneven_devices": _of_devices(
        "uneven work, with most on device {device:.0f} of rank {rank:.0f}",
        "making all ranks as quick as the mean one",
    ),
    "uneven_devices/late": _of_devices(
        "waiting in collectives, {part:.0%} of it for rank {rank:.0f}",
        "making all ranks as quick as the mean one",
    ),
}


def put_in_words(loss: Loss, measured: Measured) -> None:
    evidence = loss.evidence
    if not evidence or evidence.cause not in WORDS:
        _from_figures(loss)
        return
    words = WORDS.get(f"{evidence.cause}/{evidence.case}") or WORDS[evidence.cause]
    subject = Subject(loss, evidence, measured)
    loss.summary = words.summary(subject) if words.summary else words.name + _briefly_where(subject)
    what = words.what(subject) if words.what else f"Time goes to {words.name}{subject.where}"
    gain = f"{words.fix} {words.saves} {loss.gain:.1%} of the run"
    loss.text = f"{what}. That is {loss.share:.1%} of the {words.whose} time; {gain}."
    if evidence.move:
        loss.text += f" {_move(evidence.move)}"
    if evidence.straggler and evidence.cause != "input":
        loss.text += f" Over all steps, {_lag(evidence.straggler, measured)}."
        loss.summary += f", where {_lag(evidence.straggler, measured)}"


def _from_figures(loss: Loss) -> None:
    """An earlier release kept no evidence, and a later one has further causes.

    Their words stay, unless they were removed as private.
    """
    words = WORDS.get("idle_devices" if loss.kind == "device" else loss.kind)
    name = words.name if words else loss.kind
    summary = name + (f", most of all {at(loss.place)}" if loss.place else "")
    gain = "" if loss.gain is None else f", and mending it would save {loss.gain:.1%} of the run"
    loss.summary = loss.summary or summary
    loss.text = loss.text or f"{loss.share:.1%} of the time goes to {summary}{gain}."


def _briefly_where(subject: Subject) -> str:
    if not subject.function:
        return f", {_access(subject)}" if subject.evidence.files else subject.place
    call = subject.evidence.waits_in
    waiting = f", for which ranks wait {at(call.code)}" if call and call.code else ""
    return f"{_of_it(subject.evidence.function_part)} in {function_at(subject.function)}{waiting}"


def _lag(late: Straggler, measured: Measured) -> str:
    lag, others = format_time(float(f"{late.lag:.2g}")), "the others" if measured.ranks > 2 else "the other"
    return f"rank {late.rank} takes {lag} a step longer than {others} in the {late.phase} phase"


def _move(move: RankMove) -> str:
    givers, takers = (" and ".join(map(who, groups)) for groups in (move.givers, move.takers))
    return (
        f"Moving {several(move.count, 'rank')} from the group of {givers} to that of {takers} would save up to "
        f"{move.gain:.0%} of the run, if each group scales perfectly."
    )
