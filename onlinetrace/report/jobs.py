"""The sections of `onlinetrace jobs`."""

from collections import Counter, defaultdict

from onlinetrace.report import words
from onlinetrace.report.sections import Section, Table
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_MOST_GROUPS = 10
_LONGEST_CAUSE, _LONGEST_TAGS = 300, 80
_STATES = {"no_report": "no report"}
_KINDS = {"ending": "bad ending", "off_cpu": "off the CPU", "io": "I/O", None: "no large loss"}


def sections(result: Json, most: int, wide: bool) -> list[Section]:
    """At most so many jobs in a table. A terminal is not `wide`, and has each cause under the table."""
    jobs = result["jobs"]
    measured = [job for job in jobs if job["lost_core_hours"] is not None]
    troubled = [job for job in jobs if job["state"] != "finished"]
    troubled.sort(key=lambda job: job["state"] != "damaged")
    found = [_summary(result, measured)]
    if measured:
        found.append(_losses(measured, most, wide))
    if len(measured) > 1:
        found.append(_sums(measured))
    if troubled:
        rows = [[job["folder"], _state(job), _cause(job)] for job in troubled[:most]]
        table = Table(["Folder", "State", "Why"], "lll", rows)
        found.append(Section("Damaged and unfinished", tables=[table], notes=_more(len(troubled), most)))
    return found


def _summary(result: Json, measured: list[Json]) -> Section:
    jobs = result["jobs"]
    used, lost = sum(job["core_hours"] for job in measured), result["lost_core_hours"]
    states = Counter(map(_state, jobs)).most_common()
    lines = (
        [f"{_hours(lost)} of {_hours(used)} core-hours were lost, or {words.percent(lost / used)}."]
        if used
        else []
    )
    if unknown := len(jobs) - len(measured):
        lines.append(f"The loss of {several(unknown, 'job')} is not known.")
    lines += [warning["message"] for warning in result["warnings"]]
    return Section(
        f"{several(len(jobs), 'job')}: {', '.join(f'{n:,} {state}' for state, n in states)}", lines
    )


def _losses(jobs: list[Json], most: int, wide: bool) -> Section:
    columns = ["#", "Lost", "Core-hours", "Ranks", "User", "Program", "Folder"]
    rows = [
        [
            f"{place:,}",
            *map(_hours, (job["lost_core_hours"], job["core_hours"])),
            words.number(job["ranks"]),
            *(job[name] or words.UNKNOWN for name in ("user", "program", "folder")),
            *([job["account"] or words.UNKNOWN, _tags(job), _state(job), _cause(job)] if wide else []),
        ]
        for place, job in enumerate(jobs[:most], start=1)
    ]
    more = ["Account", "Tags", "State", "Cause"] if wide else []
    tables = [Table([*columns, *more], "rrrrlll" + "l" * len(more), rows).without_empty_columns()]
    if not wide:
        tables.append(
            Table(["#", "Cause"], "rl", [[row[0], _cause(job)] for row, job in zip(rows, jobs, strict=False)])
        )
    return Section("Most core-hours lost", tables=tables, notes=_more(len(jobs), most))


def _sums(jobs: list[Json]) -> Section:
    tables = []
    for title, field in ("Main cause", "kind"), ("Program", "program"), ("User", "user"):
        groups = defaultdict[str, list[float]](list)
        for job in jobs:
            name = _KINDS.get(job[field], job[field]) if field == "kind" else job[field]
            groups[name or words.UNKNOWN].append(job["lost_core_hours"])
        largest = sorted(groups, key=lambda name: -sum(groups[name]))[:_MOST_GROUPS]
        rows = [[name, words.number(len(groups[name])), _hours(sum(groups[name]))] for name in largest]
        tables += [Table([title, "Jobs", "Lost"], "lrr", rows)] * (len(rows) > 1 or field == "kind")
    return Section("Core-hours lost, added up", tables=tables)


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}" if hours >= 0.001 or not hours else "<0.001"


def _state(job: Json) -> str:
    return str(_STATES.get(job["state"], job["state"]))


def _cause(job: Json) -> str:
    return words.clipped(words.short_names(job["cause"] or words.UNKNOWN), _LONGEST_CAUSE)


def _tags(job: Json) -> str:
    return words.clipped(" ".join(f"{key}={value}" for key, value in job["tags"].items()), _LONGEST_TAGS)


def _more(count: int, most: int) -> list[str]:
    return [f"The first {most:,} of {count:,}. --json and --parquet have all."] if count > most else []
