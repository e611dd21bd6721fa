"""Finds the files of given builds among those that a user points to."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from onlinetrace.errors import InputError
from onlinetrace.symbols.elf import Elf

MOST_FILES = 200_000


def find_builds(places: Iterable[Path], wanted: Collection[str]) -> dict[str, list[Path]]:
    """By build id. A place is a file, or a folder that is searched to any depth."""
    builds: dict[str, list[Path]] = {}
    for count, path in enumerate(path for place in places for path in _files(place)):
        if count == MOST_FILES:
            raise InputError(
                f"--debug: more than {MOST_FILES:,} files are too many to search. Give a smaller folder."
            )
        if (build := build_of(path)) and build in wanted:
            builds.setdefault(build, []).append(path)
    return builds


def build_of(path: Path) -> str | None:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return Elf(file).build_id
    except (OSError, ValueError):
        pass
    return None


def _files(place: Path) -> Iterator[Path]:
    if not place.exists():
        raise InputError(f"--debug: {place} does not exist. Give a debug file, or a folder that holds some.")
    yield place
    yield from (Path(folder, name) for folder, _, names in os.walk(place) for name in sorted(names))
