"""The sections on kernels, on collectives outside MPI, and on the steps of training."""

from onlinetrace.model.work import Collective, Kernel
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.words import clipped, number, percent_of, seconds, shortened_note, size
from onlinetrace.store.folder import RunFolder

_MOST_KERNELS, _MOST_LATE = 10, 4
_LONGEST_NAME = 70


def kernels(folder: RunFolder) -> Section | None:
    report = folder.report
    if not report.kernels:
        return None
    rows = [
        [
            clipped(kernel.name, _LONGEST_NAME),
            kernel.kind,
            percent_of(kernel.time, report.devices.work if report.devices else None),
            number(kernel.count),
            seconds(kernel.time),
        ]
        for kernel in report.kernels[:_MOST_KERNELS]
    ]
    table = Table(["Name", "Kind", "Share", "Count", "Time"], "llrrr", rows)
    notes = shortened_note(len(rows), len(report.kernels), "kernel") + _estimates(report.kernels)
    return Section("Kernels, over all devices", tables=[table], notes=notes)


def collectives(folder: RunFolder) -> Section | None:
    report = folder.report
    if not report.collectives:
        return None
    rows = [
        [
            collective.name,
            collective.library,
            number(collective.count),
            size(collective.bytes),
            seconds(collective.time),
            percent_of(collective.waiting, collective.time),
        ]
        for collective in report.collectives
    ]
    notes = []
    if report.devices and (latest := report.devices.late_ranks[:_MOST_LATE]):
        ranks = ", ".join(f"rank {late.rank} ({late.count:,}, {seconds(late.waiting)})" for late in latest)
        notes.append(f"The last to begin, with how often and the waiting that it caused: {ranks}.")
    table = Table(["Name", "Library", "Count", "Bytes", "Time", "Waiting"], "llrrrr", rows)
    return Section(
        "Collectives, over all ranks", tables=[table], notes=notes + _estimates(report.collectives)
    )


def steps(folder: RunFolder) -> Section | None:
    report = folder.report
    if not (training := report.steps):
        return None
    rows = [
        [
            phase.name.capitalize(),
            percent_of(phase.time, report.elapsed),
            *(
                seconds(time / max(training.count, 1))
                for time in (phase.time, phase.working, phase.slowest.working)
            ),
            str(phase.slowest.rank),
        ]
        for phase in training.phases
    ]
    table = Table(["Phase", "Of the run", "A step", "Without waiting", "At most", "On rank"], "lrrrrr", rows)
    note = (
        f"Means of {number(training.count)} steps, on the host. The last two columns are the slowest rank's."
    )
    return Section("Training steps", tables=[table], notes=[note])


def _estimates(listed: list[Kernel] | list[Collective]) -> list[str]:
    is_estimated = any(work.estimated for work in listed)
    return ["Counts are exact, but some times are estimated from the others."] if is_estimated else []
