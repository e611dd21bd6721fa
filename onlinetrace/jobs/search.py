"""Finds the run folders and shared archives under some folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from onlinetrace.errors import InputError
from onlinetrace.store import archive, layout

MOST_JOBS = 200_000
MOST_FOLDERS = 1_000_000  # of any kind


class Search:
    """A run's folder is not searched further, nor is a hidden one. Links are followed, each place once."""

    def __init__(self) -> None:
        self.unreadable: list[str] = []  # folders, each with the reason
        self._seen: set[tuple[int, int]] = set()

    def runs(self, places: Iterable[Path]) -> list[str]:
        runs = []
        for place in places:
            if not os.path.exists(place):
                raise InputError(
                    f"{place} does not exist. Give run folders, archives, or folders that hold some."
                )
            if place.name in (layout.REPORT, layout.compressed(layout.REPORT), layout.PAGE):
                place = place.parent
            elif not os.path.isdir(place) and not archive.is_archive(place):
                continue  # a shell's * also gives the jobs' other files
            for run in self._under(str(place)):
                runs.append(run)
                if len(runs) > MOST_JOBS:
                    raise InputError(
                        f"That is more than {MOST_JOBS:,} jobs. Give fewer folders, such as a month's."
                    )
        return runs

    def _under(self, top: str) -> Iterator[str]:
        waiting = [top]
        while waiting:
            path = waiting.pop()
            try:
                if not self._is_new(path):
                    continue
                with os.scandir(path) as listing:
                    entries = {entry.name: entry for entry in listing}
            except NotADirectoryError:
                yield path
            except OSError as error:
                self.unreadable.append(f"{path} ({error.strerror})")
            else:
                if _is_run(entries):
                    yield path
                else:
                    waiting += sorted(
                        (entry.path for entry in entries.values() if _may_lead_to_a_run(entry)), reverse=True
                    )

    def _is_new(self, path: str) -> bool:
        status, count = os.stat(path), len(self._seen)
        if count > MOST_FOLDERS:
            raise InputError(
                f"More than {MOST_FOLDERS:,} folders are too many to search. Give those with the runs."
            )
        self._seen.add((status.st_dev, status.st_ino))
        return len(self._seen) > count


def _is_run(entries: dict[str, os.DirEntry[str]]) -> bool:
    """Other tools write a report.json or a trace/ too, and such a folder may have runs inside."""
    ours = {name.removesuffix(".gz") for name in entries} & {*layout.JSON_FILES, layout.TRACE, layout.CONFIG}
    if len(ours) > 1 and not ours.isdisjoint((layout.TRACE, layout.SITES, layout.DETAIL)):
        return True
    return layout.REPORT in ours and not any(map(_may_lead_to_a_run, entries.values()))


def _may_lead_to_a_run(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith("."):
        return False
    return os.path.isdir(entry) or archive.may_hold_a_run(Path(entry))
