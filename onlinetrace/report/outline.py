"""The text of a run's report, in the order in which it is read."""

from pathlib import Path

from onlinetrace.report.contents_table import made_sections
from onlinetrace.report.overview import next_steps
from onlinetrace.report.sections import Section
from onlinetrace.store.folder import RunFolder


def outline(folder: RunFolder, page: Path | None = None) -> dict[str, Section]:
    """By key. `page` is where the plots are, if not in the folder."""
    sections = {entry.key: section for entry, section in made_sections(folder).items()}
    return sections | {"next": next_steps(folder, page)} if page else sections
