"""The kinds of value that settings have: how each is read from what a user typed, and how it is written."""

import contextlib
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from onlinetrace.errors import InputError
from onlinetrace.ranges import parse_ranks
from onlinetrace.units import format_size, format_time, parse_size, parse_time

SMALLEST_OVERHEAD = 0.0001  # nothing can be watched for free
MOST_COUNTERS = 4
MOST_TAGS, LONGEST_TAG = 32, 256
SLOWEST_SAMPLING, FASTEST_SAMPLING = 1, 2000  # in Hz
_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
_UNSEEN = re.compile("[\u00a0\u200d]")  # a no-break space, and the joiner within an emoji
_TRUE, _FALSE = ("true", "yes", "on", "1", "t", "y"), ("false", "no", "off", "0", "f", "n")

# A value as the user typed it, in the file or as a flag.
Setting: TypeAlias = "str | bool | list[Setting] | dict[str, Setting] | None"


class ValueKind(NamedTuple):
    read: Callable[[Setting], Any]  # raises InputError
    show: Callable[[Any], object] = lambda value: value


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def size(least: int = 0, why: str = "") -> ValueKind:
    return ValueKind(lambda typed: _at_least(parse_size(_text(typed)), least, format_size, why), "{}B".format)


def time(least: float) -> ValueKind:
    return ValueKind(lambda typed: _at_least(parse_time(_text(typed)), least, format_time), "{}s".format)


def or_auto(kind: ValueKind) -> ValueKind:
    return kind._replace(read=lambda typed: None if _word(typed) == "auto" else kind.read(typed))


def choice(*words: str) -> ValueKind:
    def read(typed: Setting) -> str:
        if (word := _word(typed)) not in words:
            raise _refused(typed, f"{', '.join(map(repr, words[:-1]))} or {words[-1]!r}")
        return word

    return ValueKind(read)


def whole_number(least: int, most: int) -> ValueKind:
    def read(typed: Setting) -> int:
        match = re.fullmatch(r"\+?([0-9][0-9_]{0,20})(?<!_)(\.0*)?", _word(typed))
        if not match or not least <= (number := int(match[1].replace("_", ""))) <= most:
            raise _refused(typed, f"a whole number from {least} to {most}")
        return number

    return ValueKind(read)


def _text(typed: Setting) -> str:
    if isinstance(typed, list | dict):
        raise InputError("give one value, not a list or a section.")
    return str(typed)


def _word(typed: Setting) -> str:
    return _text(typed).strip().lower()


def _refused(typed: Setting, wanted: str) -> InputError:
    return InputError(f"{_text(typed)[:60]!r} will not do. It should be {wanted}.")


def _at_least(value: float, least: float, show: Callable[[float], str], why: str = "") -> float:
    if value < least:
        raise InputError(f"{show(value)} is too small{why}. Give at least {show(least)}.")
    return value


def _switch(typed: Setting) -> bool:
    if _word(typed) not in _TRUE + _FALSE:
        raise _refused(typed, "true or false")
    return _word(typed) in _TRUE


def _share(typed: Setting) -> float:
    match = re.fullmatch(rf"{_NUMBER}\s*(%?)", _word(typed))
    if not match or (share := float(Decimal(match[1]) / (100 if match[2] else 1))) > 1:
        raise InputError(f"{_text(typed)[:60]!r} is not a share of at most 100%. Write it like 5% or 0.05.")
    return share


def _overhead(typed: Setting) -> float | None:
    """The sign is required, because 0.5 could mean half or half a percent."""
    if _word(typed) == "unlimited":
        return None
    share = None
    with contextlib.suppress(InputError):
        share = _share(typed) if "%" in _text(typed) else None
    if share is None:
        raise InputError(
            f"{_text(typed)[:60]!r} is not a percentage of at most 100%. Write it like 0.5%, or unlimited."
        )
    return _at_least(share, SMALLEST_OVERHEAD, _show_overhead)


def _show_overhead(share: float | None) -> str:
    return "unlimited" if share is None else f"{Decimal(str(share)).scaleb(2):f}%"


def _sampling(typed: Setting) -> str | float:
    if (word := _word(typed)) in ("auto", "off"):
        return word
    match = re.fullmatch(rf"{_NUMBER}\s*(k?)(hz)?", word)
    rate = float(match[1]) * (1000 if match[2] else 1) if match else 0
    if not SLOWEST_SAMPLING <= rate <= FASTEST_SAMPLING:
        raise InputError(
            f"{_text(typed)[:60]!r} is not auto, off or a rate from {SLOWEST_SAMPLING}Hz to {FASTEST_SAMPLING}Hz. "
            "Write it like 97Hz."
        )
    return rate


def _items(typed: Setting) -> tuple[str, ...]:
    if isinstance(typed, dict):
        raise InputError("give a list such as [a, b], not a section.")
    items = map(_text, filter(None, typed)) if isinstance(typed, list) else _text(typed).split(",")
    return tuple(item.strip() for item in items if item.strip())


def _names(typed: Setting) -> tuple[str, ...]:
    return tuple(map(_word, _items(typed)))


def _counters(typed: Setting) -> tuple[str, ...]:
    counters = tuple(dict.fromkeys(_names(typed)))
    if len(counters) > MOST_COUNTERS:
        raise InputError(f"{len(counters)} counters are too many. Name at most {MOST_COUNTERS}.")
    return counters


def _cores(typed: Setting) -> tuple[int, ...]:
    text = ",".join(map(str, typed)) if isinstance(typed, list) else str(typed)
    if not re.search(r"[0-9]{5}", text):
        with contextlib.suppress(InputError):
            return tuple(parse_ranks(text))
    raise InputError(f"{text[:60]!r} is not a list of cores. Write it like 0,64 or 126-127.")


def _tags(typed: Setting) -> dict[str, str]:
    if not isinstance(typed, dict):
        raise InputError("is a section. Put lines under it, such as `project: climate`.")
    if len(typed) > MOST_TAGS:
        raise InputError(f"{len(typed)} tags are too many. Give at most {MOST_TAGS}.")
    for key, value in typed.items():
        if not re.fullmatch(r"[\w.]{1,64}", key):
            raise InputError(f"{key[:60]!r} is no tag's name. Use up to 64 letters, digits, dots and dashes.")
        if not isinstance(value, str) or len(value) > LONGEST_TAG or not _UNSEEN.sub("", value).isprintable():
            raise InputError(f"the value of {key} must be one line of at most {LONGEST_TAG} characters.")
    return {key: str(value) for key, value in typed.items()}


TEXT, SWITCH, TAGS = ValueKind(_text), ValueKind(_switch), ValueKind(_tags)
FILE = ValueKind(lambda typed: Path(_text(typed)), str)
SHARE = ValueKind(_share, lambda share: share if share >= 1e-4 else _show_overhead(share))
OVERHEAD = ValueKind(_overhead, _show_overhead)
SAMPLING = ValueKind(_sampling, lambda rate: rate if isinstance(rate, str) else f"{rate}Hz")
ITEMS, NAMES, COUNTERS, CORES = (ValueKind(read, list) for read in (_items, _names, _counters, _cores))
