"""The forms in which a job's arguments come back in the names and sentences of its report."""

import re
from collections.abc import Iterable

from onlinetrace.store.layout import Json

_SHORTEST_PART = 4  # `-n` and `10` tell nothing, and are in every text
_LONGEST_THREAD_NAME = 15  # bytes; the kernel cuts a longer one
_CODE_FIELDS = ("call", "function", "file", "module")


def forms(words: Iterable[str]) -> set[str]:
    """Each word, its value, and its parts: those of a path, a list or a script, with and without extensions."""
    found = set()
    for word in words:
        whole = {word, word.partition("=")[2]}
        parts = {*word.split("/"), *re.split(r"""[\s/=,:;"'()\[\]{}]+""", word)}
        parts |= {stem for part in parts for stem in (part.partition(".")[0], part.rpartition(".")[0])}
        found |= {form for form in whole | parts if len(form) >= _SHORTEST_PART}
        found |= {form for form in whole if form[:1].isalpha()}
    return found


def cut_short(given: set[str], thread: str) -> set[str]:
    """The ends of a thread's name that may be what the kernel left of an argument."""
    if len(thread.encode(errors="replace")) < _LONGEST_THREAD_NAME:
        return set()
    ends = (thread[start:] for start in range(len(thread) - _SHORTEST_PART + 1))
    return {end for end in ends if any(form.startswith(end) for form in given)}


def unmistakable(given: set[str], sites: Json, functions: Iterable[Json]) -> set[str]:
    """Those that cannot be our own words or figures, or the names of the code."""
    frames = [frame for site in sites.values() for frame in (site, *site.get("stack", ()))]
    names = {frame.get(field) for frame in frames for field in _CODE_FIELDS}
    names |= {function[field] for function in functions for field in ("name", "file", "module")}
    code = "\n".join(name.rpartition("/")[2] for name in names if name)
    return {
        form
        for form in given
        if len(form) >= _SHORTEST_PART
        and not re.fullmatch(r"[A-Z]?[a-z]+|[\d.,%-]+", form)
        and form not in code
    }
