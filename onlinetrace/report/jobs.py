"""The sections of `onlinetrace jobs`."""

from collections import Counter, defaultdict

from onlinetrace.model.job_rows import JobListing, JobRow
from onlinetrace.report import words
from onlinetrace.report.sections import Section, Table
from onlinetrace.units import several

_MOST_GROUPS = 10
_LONGEST_CAUSE, _LONGEST_TAGS = 300, 80
_STATES = {"no_report": "no report"}
_KINDS = {"ending": "bad ending", "off_cpu": "off the CPU", "io": "I/O", None: "no large loss"}


def sections(listing: JobListing, most: int, wide: bool) -> list[Section]:
    """At most so many jobs in a table. A terminal is not `wide`, and has each cause under the table."""
    jobs = listing.jobs
    measured = [job for job in jobs if job.lost_core_hours is not None]
    troubled = [job for job in jobs if job.state != "finished"]
    troubled.sort(key=lambda job: job.state != "damaged")
    shown = [_summary(listing, measured)]
    if measured:
        shown.append(_losses(measured, most, wide))
    if len(measured) > 1:
        shown.append(_sums(measured))
    if troubled:
        rows = [[job.folder, _state(job), _cause(job)] for job in troubled[:most]]
        table = Table(["Folder", "State", "Why"], "lll", rows)
        shown.append(Section("Damaged and unfinished", tables=[table], notes=_more(len(troubled), most)))
    return shown


def _summary(listing: JobListing, measured: list[JobRow]) -> Section:
    jobs = listing.jobs
    used, lost = sum(job.core_hours or 0 for job in measured), listing.lost_core_hours
    states = Counter(map(_state, jobs)).most_common()
    lines = (
        [f"{_hours(lost)} of {_hours(used)} core-hours were lost, or {words.percent(lost / used)}."]
        if used
        else []
    )
    if unknown := len(jobs) - len(measured):
        lines.append(f"The loss of {several(unknown, 'job')} is not known.")
    lines += [warning.message for warning in listing.warnings]
    return Section(
        f"{several(len(jobs), 'job')}: {', '.join(f'{n:,} {state}' for state, n in states)}", lines
    )


def _losses(jobs: list[JobRow], most: int, wide: bool) -> Section:
    columns = ["#", "Lost", "Core-hours", "Ranks", "User", "Program", "Folder"]
    rows = [
        [
            f"{place:,}",
            _hours(job.lost_core_hours or 0),
            _hours(job.core_hours or 0),
            words.number(job.ranks),
            *(text or words.UNKNOWN for text in (job.user, job.program, job.folder)),
            *([job.account or words.UNKNOWN, _tags(job), _state(job), _cause(job)] if wide else []),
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


def _sums(jobs: list[JobRow]) -> Section:
    tables = []
    for title, field in ("Main cause", "kind"), ("Program", "program"), ("User", "user"):
        groups = defaultdict[str, list[float]](list)
        for job in jobs:
            name = _KINDS.get(job.kind, job.kind) if field == "kind" else getattr(job, field)
            groups[name or words.UNKNOWN].append(job.lost_core_hours or 0)
        largest = sorted(groups, key=lambda name: -sum(groups[name]))[:_MOST_GROUPS]
        rows = [[name, words.number(len(groups[name])), _hours(sum(groups[name]))] for name in largest]
        tables += [Table([title, "Jobs", "Lost"], "lrr", rows)] * (len(rows) > 1 or field == "kind")
    return Section("Core-hours lost, added up", tables=tables)


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}" if hours >= 0.001 or not hours else "<0.001"


def _state(job: JobRow) -> str:
    return _STATES.get(job.state, job.state)


def _cause(job: JobRow) -> str:
    return words.clipped(job.cause or words.UNKNOWN, _LONGEST_CAUSE)


def _tags(job: JobRow) -> str:
    return words.clipped(" ".join(f"{key}={value}" for key, value in job.tags.items()), _LONGEST_TAGS)


def _more(count: int, most: int) -> list[str]:
    return [f"The first {most:,} of {count:,}. --json and --parquet have all."] if count > most else []
