"""The sections on kernels, on collectives outside MPI, and on the steps of training."""

from onlinetrace.report.sections import Section, Table
from onlinetrace.report.words import clipped, number, percent, seconds, shortened_note, size
from onlinetrace.store.layout import Json

_MOST_KERNELS, _MOST_LATE = 10, 4


def kernels(report: Json) -> Section | None:
    if not (found := report.get("kernels")):
        return None
    whole = report["devices"]["work"]
    rows = [
        [
            clipped(each["name"], 70),
            each["kind"],
            percent(each["time"] / whole if whole else None),
            number(each["count"]),
            seconds(each["time"]),
        ]
        for each in found[:_MOST_KERNELS]
    ]
    notes = shortened_note(len(rows), len(found), "kernel") + _estimates(found)
    return Section(
        "Kernels, over all devices",
        tables=[Table(["Name", "Kind", "Share", "Count", "Time"], "llrrr", rows)],
        notes=notes,
    )


def collectives(report: Json) -> Section | None:
    if not (found := report.get("collectives")):
        return None
    rows = [
        [
            *(each[name] for name in ("name", "library")),
            number(each["count"]),
            size(each["bytes"]),
            seconds(each["time"]),
            percent(each["waiting"] / each["time"] if each["waiting"] is not None and each["time"] else None),
        ]
        for each in found
    ]
    late = [
        f"rank {each['rank']} ({each['count']:,}, {seconds(each['waiting'])})"
        for each in report["devices"]["late_ranks"][:_MOST_LATE]
    ]
    notes = (
        [f"The last to begin, with how often and the waiting that it caused: {', '.join(late)}."]
        if late
        else []
    )
    table = Table(["Name", "Library", "Count", "Bytes", "Time", "Waiting"], "llrrrr", rows)
    return Section("Collectives, over all ranks", tables=[table], notes=notes + _estimates(found))


def steps(report: Json) -> Section | None:
    if not (found := report.get("steps")):
        return None
    count = max(found["count"], 1)
    rows = [
        [
            phase["name"].capitalize(),
            percent(phase["time"] / report["elapsed"]),
            *(
                seconds(time / count)
                for time in (phase["time"], phase["working"], phase["slowest"]["working"])
            ),
            str(phase["slowest"]["rank"]),
        ]
        for phase in found["phases"]
    ]
    return Section(
        "Training steps",
        tables=[
            Table(["Phase", "Of the run", "A step", "Without waiting", "At most", "On rank"], "lrrrrr", rows)
        ],
        notes=[
            f"Means of {number(found['count'])} steps, on the host. The last two columns are the slowest rank's."
        ],
    )


def _estimates(found: list[Json]) -> list[str]:
    return ["Counts are exact, but some times are estimated from the others."] * any(
        each.get("estimated") for each in found
    )
