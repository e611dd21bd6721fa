"""The page's sections: their order, which share a row, and the menu that leads to them."""

from dataclasses import dataclass

from onlinetrace.report.contents_table import MENU, made_sections
from onlinetrace.report.sections import Section
from onlinetrace.store.folder import RunFolder


@dataclass(kw_only=True)
class PlacedSection(Section):
    key: str
    half: bool  # of the page's width
    guide: str | None


@dataclass
class MenuLink:
    key: str
    link: str


def arranged(folder: RunFolder) -> tuple[list[PlacedSection], list[MenuLink]]:
    sections = made_sections(folder, for_page=True)
    keys = {entry.key for entry in sections}
    # After a bad ending the job's last moments matter most.
    order = ("Ending", "Timeline", *MENU) if "ending" in keys else MENU
    halves = {key for entry in sections if entry.beside in keys for key in (entry.key, entry.beside)}
    placed, links = [], dict[str, MenuLink]()
    for entry in sorted(sections, key=lambda entry: order.index(entry.menu)):
        fields = vars(sections[entry])
        placed.append(PlacedSection(**fields, key=entry.key, half=entry.key in halves, guide=entry.guide))
        links.setdefault(entry.menu, MenuLink(entry.key, entry.menu))
    return placed, list(links.values())
