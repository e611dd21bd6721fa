"""From a YAML file and command-line flags to a Config, or to a message that names the mistake; and back."""

import difflib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from onlinetrace.config import Config, Section
from onlinetrace.config_values import OVERHEAD, Setting, ValueKind
from onlinetrace.errors import InputError

_MOST_MISTAKES = 10
_SomeSection = TypeVar("_SomeSection", bound=Section)


def load(file: Path | None, flags: Mapping[str, Setting], cwd: Path) -> Config:
    """Flags override the file, which overrides the defaults. Paths come out absolute."""
    settings = read(cwd / file) if file else {}
    if isinstance(in_file := settings.get("tags"), dict) and isinstance(in_flags := flags.get("tags"), dict):
        flags = {**flags, "tags": in_file | in_flags}

    def source(key: str) -> str:
        flag = "tag" if key == "tags" else key.replace("_", "-")
        return f"--{flag}: " if key in flags else "".join(f"{part}: " for part in (file, key) if part)

    mistakes: list[str] = []
    config = _section(Config, {**settings, **flags}, "", source, mistakes)
    if mistakes:
        raise InputError("\n".join(mistakes[:_MOST_MISTAKES]))
    try:
        config.check_together()
    except InputError as error:
        raise InputError(f"{source('')}{error}") from None
    beside_file = (cwd / file).parent if file else cwd
    return replace(
        config,
        output=config.output and _absolute(config.output, cwd),
        signature=config.signature and _absolute(config.signature, cwd),
        analyses=tuple(_locate(name, beside_file) for name in config.analyses),
    )


def read(path: Path) -> dict[str, Setting]:
    from onlinetrace import config_yaml  # most jobs have no file, and wait for our imports

    return config_yaml.read(path)


def shown(section: Section) -> dict[str, Any]:
    """As a user could have typed it."""
    settings: dict[str, Any] = {}
    for name, kind in _fields(type(section)).items():
        value = getattr(section, name)
        if not isinstance(kind, ValueKind):
            settings[name] = shown(value)
        else:
            settings[name] = None if value is None and kind is not OVERHEAD else kind.show(value)
    return settings


def dump(config: Config) -> str:
    """YAML that loads to the same settings."""
    return "".join(_lines(shown(config)))


def _lines(settings: Mapping[str, Any]) -> Iterator[str]:
    """Every job writes these, and PyYAML takes longer to load than a window takes to analyse."""
    for key, value in settings.items():
        name = key if key.isidentifier() and key != "null" else _scalar(key)
        if isinstance(value, dict) and value:
            yield from (f"{name}:\n", *(f"  {line}" for line in _lines(value)))
        else:
            yield f"{name}: {_scalar(value)}\n"


def _scalar(value: object) -> str:
    """JSON is YAML too, but for its pairs of surrogates."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in text)


def keys(section: type[Section] = Config, prefix: str = "") -> Iterator[str]:
    """Every setting's name, such as `site.cores`."""
    for name, kind in _fields(section).items():
        yield from [prefix + name] if isinstance(kind, ValueKind) else keys(kind, f"{prefix}{name}.")


def _fields(section: type[Section]) -> dict[str, ValueKind | type[Section]]:
    return {name: getattr(hint, "__metadata__", [hint])[0] for name, hint in section.__annotations__.items()}


def _section(
    section: type[_SomeSection],
    settings: Mapping[str, Setting],
    prefix: str,
    source: Callable[[str], str],
    mistakes: list[str],
) -> _SomeSection:
    """Adds to `mistakes`, each after the `source` of its key."""
    fields = _fields(section)
    values: dict[str, Any] = {}
    for name, typed in settings.items():
        key, kind = prefix + name, fields.get(name)
        try:
            if not kind:
                mistakes.append(f"{source('')}unknown key {key!r}. {_suggest(key)}")
            elif isinstance(kind, ValueKind):
                values |= {} if typed is None else {name: kind.read(typed)}
            elif isinstance(typed, dict):
                values[name] = _section(kind, typed, f"{key}.", source, mistakes)
            else:
                raise InputError(f"is a section. Put keys under it, such as {next(keys(kind, key + '.'))}.")
        except InputError as error:
            mistakes.append(f"{source(key)}{error}")
    return section(**values)


def _suggest(key: str) -> str:
    name = key.rpartition(".")[2]
    if "." in key and key in keys():
        return f"Write `{key.partition('.')[0]}:` on a line of its own, and indent `{name}:` under it."

    def likeness(known: str) -> float:
        pairs = ((key, known), (name, known.rpartition(".")[2]))
        return max(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    sections = {known.partition(".")[0] for known in keys()}
    return f"The nearest valid key is {max([*keys(), *sorted(sections)], key=likeness)!r}."


def _absolute(path: Path | str, folder: Path) -> Path:
    return Path(os.path.abspath(folder / os.path.expanduser(path)))


def _locate(analysis: str, folder: Path) -> str:
    source, _, name = (part.strip() for part in analysis.rpartition(":"))
    if not source:
        return analysis
    return f"{_absolute(source, folder) if source.endswith('.py') else source}:{name}"
