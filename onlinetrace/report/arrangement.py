"""The page's sections: their order, which share a row, and what a newcomer must know to read each."""

from dataclasses import replace
from typing import NamedTuple

from onlinetrace.report.document import as_json
from onlinetrace.report.flame import flame
from onlinetrace.report.outline import hidden_sections, outline
from onlinetrace.report.sections import Section
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json


class _Part(NamedTuple):
    link: str  # in the page's menu
    rows: tuple[str, ...]  # the keys of the sections in each. Two share a row where both exist.


_ENDING = _Part("Ending", ("ending",))
_TIMELINE = _Part("Timeline", ("timeline",))
_PARTS = (
    _Part("Verdict", ("verdict",)),
    _Part("Breakdown", ("breakdown efficiency", "groups")),
    _Part("Code", ("steps", "kernels", "collectives", "functions", "flame", "parallel_regions", "marks io")),
    _TIMELINE,
    _Part("Over time", ("stages", "load", "earlier")),
    _Part("Calls", ("calls traffic", "waiting", "critical_path")),
    _Part("Bursts", ("clusters", "scatter", "phases")),
    _Part("Tracing", ("regions", "overhead", "analyses")),
    _Part("Warnings", ("warnings",)),
    _Part("Next", ("next",)),
)
_GUIDES = {
    "timeline": "A stretch of the run, call by call. A burst is the computing between two calls.",
    "stages": "A stage is a stretch in which the program behaves alike. A region is one that was kept in full.",
    "load": "The share of its time that each rank computes. The others wait for a bright row.",
    "waiting": "Who waits, in which call, and for whom.",
    "critical_path": "The chain of bursts and messages that sets a region's length.",
    "clusters": "A cluster is a group of bursts that are alike. It has one colour throughout the page.",
    "scatter": "Each dot is a sampled burst.",
    "phases": "A phase is a repeating piece of an iteration, with its calls. Its room is the part not computing.",
    "regions": "A region is a stretch that was kept in full. Its error is how far it is from what it stands for.",
}


def arranged(folder: RunFolder) -> Json:
    """The `sections` in their order, and the `menu` of links to them."""
    sections = _sections(folder)
    # After a bad ending the job's last moments matter most.
    parts = [_ENDING, _TIMELINE, *_PARTS] if "ending" in sections else _PARTS
    listed, menu = [], []
    for part in dict.fromkeys(parts):
        rows = [found for row in part.rows if (found := [key for key in row.split() if key in sections])]
        menu += [{"key": row[0], "link": part.link} for row in rows[:1]]
        listed += [
            as_json(sections[key]) | {"key": key, "half": len(row) == 2, "guide": _GUIDES.get(key)}
            for row in rows
            for key in row
        ]
    return {"sections": listed, "menu": menu}


def _sections(folder: RunFolder) -> dict[str, Section]:
    """The terminal's sections, and those that only have plots."""
    report, detail = folder.report, folder.detail
    sections = outline(folder)
    verdict = sections.pop("verdict")
    if "ending" in sections:
        sections["ending"].notes += verdict.notes
    else:
        sections["verdict"] = replace(verdict, title="Verdict")
    if commands := sections.pop("next").commands:
        sections["next"] = Section("What to run next", commands=commands)
    if picture := flame(folder):
        sections["flame"] = picture
    if detail["windows"]:
        sections["stages"] = replace(sections.get("stages") or Section(""), title="The run over time")
    if detail["windows"] and report["ranks"] > 1:
        sections["load"] = Section("Load")
    if report["clusters"] and detail["windows"]:
        sections["scatter"] = Section("Bursts, snapshot by snapshot")
    if any(map(any, (detail["traffic"] or {}).get("bytes") or ())):
        sections["traffic"] = Section("Who sends to whom")
    if report["regions"]:
        sections["timeline"] = Section("Timeline")
    return {key: section for key, section in sections.items() if key not in hidden_sections(report)}
