"""Ranks and threads that wait for each other."""

from onlinetrace.model.findings import NEARLY_ALL, RankMove
from onlinetrace.report.wording.code import function_at, in_call
from onlinetrace.report.wording.losses.subject import Advice, LossWords, Subject, capitalised
from onlinetrace.report.wording.ranks import who
from onlinetrace.report.words import short_names
from onlinetrace.units import several

_ROLES = {"late_sender": " (late sender)", "late_receiver": " (late receiver)"}
# By reason: what happens at a region, and what to do.
_IDLE_THREADS = {
    "imbalance": (
        "threads have uneven work in the parallel region at {}",
        "Even out the threads' work there, as with schedule(dynamic).",
    ),
    "runtime": (
        "threads wait for the runtime or for locks in the parallel region at {}",
        "Give the threads larger pieces of work there, and fewer locks.",
    ),
    "unused": (
        "the parallel region at {} uses only some of the threads",
        "Let that region use all the threads.",
    ),
    "serial": (
        "one thread runs the serial code before the parallel region at {}",
        "Share that code among the threads.",
    ),
    "at_the_end": (
        "one thread runs the serial code after the last parallel region",
        "Share that code among the threads.",
    ),
}
_REASONS = {"serial": "serial code", "imbalance": "imbalance", "runtime": "scheduling"}


def with_waiting(subject: Subject, cause: str, action: str) -> Advice:
    """Adds who waits in which call, a training job's straggler, and the ranks that could be moved."""
    evidence, details = subject.evidence, []
    if subject.function and subject.place:
        details.append(f"The time is{subject.place.removeprefix(',').replace(' of it', ' of it,')}.")
    if evidence.waits_in and evidence.waiting_part > 1 / 4:
        waits, role = (
            subject.the_ranks("waits", "wait", evidence.waiting),
            _ROLES.get(evidence.wait_kind or "", ""),
        )
        details.append(f"{capitalised(waits)} {in_call(evidence.waits_in)}{role}.")
    if evidence.straggler:
        cause += f"; {subject.lag(evidence.straggler)}"
    if move := evidence.move:
        saves = f"saves up to {move.gain:.0%} of the run, if each group scales perfectly."
        if move.gain >= NEARLY_ALL * (subject.loss.gain or 0):
            action = f"Move {_moved(move)}."
        details.append(f"Moving {_moved(move)} {saves}")
    return Advice(cause, action, " ".join(details))


def _moved(move: RankMove) -> str:
    givers, takers = (" and ".join(map(who, groups)) for groups in (move.givers, move.takers))
    return f"{several(move.count, 'rank')} from the group of {givers} to that of {takers}"


def _imbalance(subject: Subject) -> Advice:
    late = subject.evidence.late
    if late and late.count < subject.measured.ranks:
        cause = f"{subject.the_ranks('computes', 'compute', late)} longer than the others"
    else:
        cause = "ranks have uneven work"
    action = f"Divide the work{subject.named('in')} evenly among the ranks."
    return with_waiting(subject, cause + subject.where, action)


def _serial(subject: Subject) -> Advice:
    computes = subject.the_ranks("computes", "compute", subject.evidence.late)
    cause = f"{computes} alone{subject.where}, for {subject.evidence.figures['alone']:.0%} of the run"
    return with_waiting(subject, cause, f"Share the work{subject.named('in')} among all the ranks.")


def _serialisation(subject: Subject) -> Advice:
    action = f"Let them compute{subject.named('in')} at the same time: send what the next rank needs first."
    return with_waiting(subject, f"ranks with equal work take turns{subject.where}", action)


def _service(subject: Subject) -> Advice:
    serves = subject.the_ranks("serves", "serve", subject.evidence.late)
    action = f"Give the service more ranks, or make its work{subject.named('in')} cheaper."
    return with_waiting(subject, f"{serves} the others too slowly{subject.where}", action)


def _jitter(subject: Subject) -> Advice:
    return Advice(
        "ranks are a little late by turns, as the speed of their cores varies",
        "Leave the code as it is, and use cores that nothing else shares.",
    )


def _blocked(subject: Subject) -> Advice:
    late = subject.evidence.late
    some = late if late and late.count < subject.measured.ranks else None
    cause = f"{subject.the_ranks('sleeps or waits', 'sleep or wait', some)} without a core{subject.where}"
    return with_waiting(subject, cause, "Remove or shorten the sleep, lock or other wait there.")


def _threads(subject: Subject) -> Advice:
    loss, evidence = subject.loss, subject.evidence
    happens, action = _IDLE_THREADS[evidence.case]
    cause = happens.format(short_names(loss.places[0].code) if loss.places else "")
    if subject.function and evidence.case in ("serial", "at_the_end"):
        cause += f", above all {function_at(subject.function)}"
    elif subject.function and subject.function.name not in cause:
        cause += f", in {short_names(subject.function.name)}"
    reasons = sorted(evidence.figures.items(), key=lambda item: -item[1])
    split = ", ".join(f"{_REASONS[reason]} {part:.0%}" for reason, part in reasons)
    return Advice(cause, action, f"All idle threads divide into {split}.")


WORDS = {
    "imbalance": LossWords("load imbalance", _imbalance),
    "serialisation": LossWords("serialisation", _serialisation),
    "serial": LossWords("serial work", _serial),
    "service": LossWords("a late service group", _service),
    "jitter": LossWords("jitter", _jitter),
    "blocked": LossWords("time blocked off the CPU", _blocked),
    "threads": LossWords("idle threads", _threads, "threads'"),
}
