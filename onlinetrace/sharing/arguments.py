"""The forms in which a job's arguments come back in the names of its report."""

import re
from collections.abc import Iterable

_SHORTEST_PART = 4  # `-n` and `10` tell nothing, and are in every text
_LONGEST_THREAD_NAME = 15  # bytes; the kernel cuts a longer one


def forms(words: Iterable[str]) -> set[str]:
    """Each word, its value, and its parts: those of a path, a list or a script, with and without extensions."""
    given = set()
    for word in words:
        whole = {word, word.partition("=")[2]}
        parts = {*word.split("/"), *re.split(r"""[\s/=,:;"'()\[\]{}]+""", word)}
        parts |= {stem for part in parts for stem in (part.partition(".")[0], part.rpartition(".")[0])}
        given |= {form for form in whole | parts if len(form) >= _SHORTEST_PART}
        given |= {form for form in whole if form[:1].isalpha()}
    return given


def cut_short(given: set[str], thread: str) -> set[str]:
    """The ends of a thread's name that may be what the kernel left of an argument."""
    if len(thread.encode(errors="replace")) < _LONGEST_THREAD_NAME:
        return set()
    ends = (thread[start:] for start in range(len(thread) - _SHORTEST_PART + 1))
    return {end for end in ends if any(form.startswith(end) for form in given)}


def unmistakable(given: set[str], code_names: Iterable[str | None]) -> set[str]:
    """Those that are no plain word, no line's number, and in no name of a function, a call or a file of code."""
    code = "\n".join(name.rpartition("/")[2] for name in set(code_names) if name)
    return {
        form
        for form in given
        if len(form) >= _SHORTEST_PART
        and not re.fullmatch(r"[A-Z]?[a-z]+|[\d.,%-]+", form)
        and form not in code
    }
