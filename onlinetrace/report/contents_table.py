"""Every section of a run's report, for the terminal, the live screen and the page.

A new section is its function, and one line of `SECTIONS`.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from pathlib import Path

from onlinetrace.report import answers, code, devices, ending, memory, overview, plots, profile
from onlinetrace.report.breakdown import breakdown
from onlinetrace.report.flame import flame
from onlinetrace.report.sections import Section
from onlinetrace.report.stages import stages
from onlinetrace.store.folder import RunFolder

Make = Callable[[RunFolder], Section | None]  # gives None where it has nothing to say

# The page groups its sections under these links, in this order.
MENU = (
    *("Ending", "Verdict", "Breakdown", "Code", "Memory", "Timeline", "Over time"),
    *("Calls", "Bursts", "Tracing", "Warnings", "Next"),
)
_FIRST_ROWS, _LATEST_ROWS, _ALL_ROWS = (None, 3), (-3, None), (None, None)


class Need(IntEnum):
    """A screen that is too small loses the least needed sections first, and among equals the last."""

    LOW = 0
    MIDDLE = 1
    HIGH = 2
    ALWAYS = 3


@dataclass(frozen=True)
class Entry:
    key: str
    make: Make | None  # None if only the page has it
    menu: str = "Breakdown"
    _: KW_ONLY
    misleads_with_devices: bool = False  # it is about the hosts' computing
    needs_calls: bool = False  # it says nothing of a run that is one burst
    on_page: Make | None = None  # what the page has in its place
    beside: str = ""  # the key of the section before it, if the two may share a row of the page
    guide: str | None = None  # what a newcomer must know to read it on the page
    need: Need = Need.LOW
    short_rows: tuple[int | None, int | None] = _FIRST_ROWS  # the slice of its tables on a small screen
    keeps_notes: bool = False  # on a small screen


SECTIONS = [
    Entry("ending", ending.section, "Ending", on_page=overview.ending_on_page,
          need=Need.ALWAYS, keeps_notes=True),
    Entry("verdict", overview.verdict, "Verdict", on_page=overview.verdict_on_page,
          need=Need.ALWAYS, keeps_notes=True),
    Entry("breakdown", breakdown, misleads_with_devices=True, need=Need.MIDDLE),
    Entry("efficiency", answers.efficiency, beside="breakdown", need=Need.HIGH, short_rows=_ALL_ROWS,
          needs_calls=True),
    Entry("groups", answers.groups),
    Entry("parallel_regions", code.parallel_regions, "Code", need=Need.MIDDLE),
    Entry("steps", devices.steps, "Code", need=Need.MIDDLE),
    # The notes of these two say what is estimated.
    Entry("kernels", devices.kernels, "Code", need=Need.MIDDLE, keeps_notes=True),
    Entry("collectives", devices.collectives, "Code", need=Need.MIDDLE, keeps_notes=True),
    Entry("functions", code.functions, "Code", on_page=code.functions_and_lines, need=Need.MIDDLE),
    Entry("flame", None, "Code", on_page=flame),
    Entry("marks", code.marks, "Code"),
    Entry("io", code.io, "Code", beside="marks"),
    Entry("memory", memory.memory, "Memory", on_page=memory.memory_on_page),
    Entry("timeline", None, "Timeline", on_page=plots.timeline,
          guide="A stretch of the run, call by call. A burst is the computing between two calls."),
    Entry("phases", answers.phases, "Bursts", misleads_with_devices=True, needs_calls=True,
          guide="A phase is a repeating piece of an iteration, with its calls. Its room is the part not computing."),
    Entry("clusters", profile.clusters, "Bursts", need=Need.HIGH, needs_calls=True,
          guide="A cluster is a group of bursts that are alike. It has one colour throughout the page."),
    Entry("scatter", None, "Bursts", on_page=plots.scatter, needs_calls=True, guide="Each dot is a sampled burst."),
    Entry("calls", profile.calls, "Calls"),
    Entry("traffic", None, "Calls", on_page=plots.traffic, beside="calls"),
    Entry("waiting", answers.waiting, "Calls", misleads_with_devices=True,
          guide="Who waits, in which call, and for whom."),
    Entry("critical_path", answers.critical_path, "Calls", needs_calls=True,
          guide="The chain of bursts and messages that sets a region's length."),
    Entry("stages", stages, "Over time", on_page=plots.over_time, need=Need.MIDDLE, short_rows=_LATEST_ROWS,
          guide="A stage is a stretch in which the program behaves alike. A region is one that was kept in full."),
    Entry("load", None, "Over time", on_page=plots.load, misleads_with_devices=True, needs_calls=True,
          guide="The share of its time that each rank computes. The others wait for a bright row."),
    Entry("earlier", overview.before_the_ending, "Over time"),
    Entry("regions", profile.regions, "Tracing", need=Need.HIGH, short_rows=_LATEST_ROWS,
          guide="A region is a stretch that was kept in full. Its error is how far it is from what it stands for."),
    Entry("overhead", profile.overhead, "Tracing"),
    Entry("analyses", overview.analyses, "Tracing"),
    Entry("warnings", overview.warnings, "Warnings", need=Need.HIGH),
    Entry("next", overview.next_steps, "Next", on_page=overview.next_steps_on_page),
]  # fmt: skip


def made_sections(folder: RunFolder, for_page: bool = False) -> dict[Entry, Section]:
    """Those that have something to say, in the table's order."""
    efficiency = folder.report.findings.efficiency
    devices_work = bool(efficiency and efficiency.device)
    sections = {}
    for entry in SECTIONS:
        if entry.needs_calls and folder.report.is_one_burst:
            continue
        make = entry.on_page if for_page and entry.on_page else entry.make
        if make and not (devices_work and entry.misleads_with_devices) and (section := make(folder)):
            sections[entry] = section
    return sections


def outline(folder: RunFolder, page: Path | None = None) -> dict[str, Section]:
    """The report's text, by key. `page` is where the plots are, if not in the folder."""
    sections = {entry.key: section for entry, section in made_sections(folder).items()}
    return sections | {"next": overview.next_steps(folder, page)} if page else sections
