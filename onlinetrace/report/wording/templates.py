"""Finds the words for a notice, and fills them in.

Words are a template, or a function of the notice and the report that returns the whole text. A template can name
the notice's figures, names and quoted texts, and its `ranks`. Besides Python's formats there are `{budget:size}`,
`{length:time}`, and `{count:several rank}` for `1 rank` or `2 ranks`.
"""

import pkgutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from string import Formatter
from typing import Any

from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording.ranks import who
from onlinetrace.units import format_size, format_time, several

Words = Mapping[str, str | Callable[[Notice, Measured], str]]


class _Formats(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        name, _, noun = format_spec.partition(" ")
        if name == "several":
            return several(round(value), noun)
        if name in ("size", "time"):
            return format_size(value) if name == "size" else format_time(value)
        return format(value, format_spec)


@cache
def all_words() -> Words:
    notices = import_module(f"{__package__}.notices")
    modules = (
        import_module(f"{notices.__name__}.{module.name}")
        for module in pkgutil.iter_modules(notices.__path__)
    )
    return {key: words for module in modules for key, words in module.WORDS.items()}


def key_of(notice: Notice) -> str:
    return f"{notice.code}/{notice.case}" if notice.case else notice.code


def filled(template: str, notice: Notice) -> str:
    ranks = {"ranks": who(notice.ranks)} if notice.ranks else {}
    return _Formats().vformat(template, (), {**notice.figures, **notice.names, **notice.quoted, **ranks})


def in_words(notice: Notice, measured: Measured) -> str:
    """A case without words of its own has those of its code.

    A later release may have written a notice that has neither, or that lacks a figure which these words need.
    """
    with suppress(KeyError):
        words = all_words().get(key_of(notice)) or all_words()[notice.code]
        return filled(words, notice) if isinstance(words, str) else words(notice, measured)
    return f"This release of onlinetrace has no words for the warning `{notice.code}`."
