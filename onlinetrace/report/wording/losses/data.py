"""Time that goes to moving data: messages, files and a training job's batches."""

from pathlib import PurePath

from onlinetrace.report.wording.code import at, call_at, function_at
from onlinetrace.report.wording.losses.subject import Advice, LossWords, Subject
from onlinetrace.report.wording.losses.waiting import with_waiting
from onlinetrace.units import format_size, format_time

_LOADERS = {"io": "reading files", "blocked": "blocked, as by sleep or by the loader's workers"}


def _so_many(subject: Subject, noun: str) -> str:
    """Such as `20,000 messages of 8 bytes`."""
    size = subject.loss.bytes or 0
    return f"{subject.loss.count:,} {noun} of {f'{size:.0f} bytes' if size < 1000 else format_size(size)}"


def _transfer(subject: Subject) -> Advice:
    call = subject.evidence.waits_in
    return Advice(
        f"moving the data takes time in {call_at(call) if call else 'calls'}",
        "Send less or less often there, or start the transfer early and compute meanwhile.",
    )


def _small_messages(subject: Subject) -> Advice:
    call = subject.evidence.waits_in
    assert call
    caller = subject.named("in")
    where = f"{caller}{',' * bool(caller)} with {call_at(call)}"
    if subject.evidence.case == "collectives":
        return Advice(
            f"it makes {_so_many(subject, 'collective calls')}{where}", "Pack them into one call on an array."
        )
    return Advice(
        f"it sends {_so_many(subject, 'messages')}{where}", "Pack them into one message for each peer."
    )


def _files(subject: Subject) -> str:
    series = subject.evidence.files
    return (
        PurePath(series.path).name + (" and files like it" if series.several else "") if series else "files"
    )


def _how_often(subject: Subject) -> str:
    series, every = subject.evidence.files, subject.evidence.figures.get("every")
    if not series or series.times <= 1:
        return " once" if series and series.times else ""
    if every:
        return f" every {every:,.0f} steps"
    return f" {series.times:,} times, or every {format_time(subject.measured.elapsed / series.times)}"


def _io(subject: Subject) -> Advice:
    series, case, late = subject.evidence.files, subject.evidence.case, subject.evidence.late
    some = late if late and late.count < subject.measured.ranks else None
    reading = bool(series and series.bytes_read > series.bytes_written)
    if subject.loss.count:
        made = f"it makes {_so_many(subject, 'reads' if reading else 'writes')} {'from' if reading else 'to'}"
        reopens = ", and opens it anew each time" * (case == "reopened")
        action = (
            "Keep the file open, and buffer them." if reopens else "Buffer them, in pieces of 64 kB or more."
        )
        return with_waiting(subject, f"{made} {_files(subject)}{reopens}{subject.where}", action)
    if not series:
        doing = ("handles text", "handle text") if case == "text" else ("is in I/O", "are in I/O")
        cause = subject.the_ranks(*doing, some) + subject.where
        return with_waiting(subject, cause, "Read or write less, less often, or in the background.")
    verb, size = ("read", series.bytes_read) if reading else ("write", series.bytes_written)
    cause = f"{subject.the_ranks(verb + 's', verb, some)} {_files(subject)} ({format_size(size)})"
    cause += " as text" * (case == "text") + ("" if reading else _how_often(subject))
    if case == "text":
        action = f"{verb.capitalize()} binary instead of text{'' if reading else ', or write less often'}."
    else:
        action = (
            "Read it once, or from a local disk." if reading else "Write less often, or in the background."
        )
    return with_waiting(
        subject, cause + ("," + subject.where.removeprefix(",") if subject.where else ""), action
    )


def _input(subject: Subject) -> Advice:
    evidence, place = subject.evidence, subject.loss.place
    waits = subject.lag(evidence.straggler) if evidence.straggler else "steps wait for their batches"
    computing = f"computing in {function_at(subject.function)}" if subject.function else "computing"
    cause = f"{waits}{f' {at(place)}' if place else ''}, mostly {_LOADERS.get(evidence.case, computing)}"
    if evidence.case == "io" or evidence.figures.get("free_cores", 1) >= 1:
        return Advice(cause, "Load ahead, with more workers: raise the DataLoader's num_workers.")
    cheaper = f"make loading{subject.named('in')} cheaper, as by caching"
    return Advice(cause, f"There is no free core for workers, so {cheaper}, or ask for more cores.")


WORDS = {
    "transfer": LossWords("transfer", _transfer),
    "small_messages": LossWords("many small messages", _small_messages),
    "io": LossWords("I/O", _io),
    "input": LossWords("input", _input),
}
