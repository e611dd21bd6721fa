"""From a YAML file and command-line flags to a Config, or to a message that names the mistake."""

import difflib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from onlinetrace.config import Config
from onlinetrace.errors import InputError

LARGEST_FILE = 64_000
DEEPEST = 8

# A value as the user typed it, in the file or as a flag.
Setting: TypeAlias = "str | bool | list[Setting] | dict[str, Setting] | None"


def load(file: Path | None, flags: Mapping[str, Setting], cwd: Path) -> Config:
    """Flags override the file, which overrides the defaults. Paths come out absolute."""
    settings = read(cwd / file) if file else {}
    if isinstance(in_file := settings.get("tags"), dict) and isinstance(in_flags := flags.get("tags"), dict):
        flags = {**flags, "tags": in_file | in_flags}
    try:
        config = Config.model_validate({**settings, **flags})
    except ValidationError as error:
        lines = dict.fromkeys(_explain(detail, file, flags) for detail in error.errors()[:10])
        raise InputError("\n".join(lines)) from None
    beside_file = (cwd / file).parent if file else cwd
    return config.model_copy(
        update={
            "output": config.output and _absolute(config.output, cwd),
            "signature": config.signature and _absolute(config.signature, cwd),
            "analyses": tuple(_locate(name, beside_file) for name in config.analyses),
        }
    )


def read(path: Path) -> dict[str, Setting]:
    """The settings, every value still as text, so that `no`, `1e3` and `010` mean what their key says."""
    try:
        with path.open("rb") as stream:
            data = stream.read(LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise InputError(f"{path} is too large for a configuration (over {LARGEST_FILE} bytes).")
        loader = _Loader(data)
        settings = _plain(loader.get_single_node())
    except OSError as error:
        raise InputError(f"Cannot read the configuration {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Use spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        hint += " Replace its no-break spaces with plain ones." * ("\u00a0".encode() in data)
        raise InputError(f"{path}{line}: {error.problem}.{hint}") from None
    except (OverflowError, ValueError):
        raise InputError(f"{path} has a \\ escape that is no character. Use single quotes.") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(settings, dict | None):
        raise InputError(f"{path} must hold lines like `budget: 100MB`, with a space after the colon.")
    return settings or {}


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def dump(config: Config) -> str:
    """YAML that loads to the same settings."""
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


class _Loader(yaml.SafeLoader):
    """Refuses deep nesting and aliases, with which a small file can take any time to read."""

    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            raise _mistake("aliases (*name) are not supported; write the value out", event.start_mark)
        if self.depth == DEEPEST:
            raise _mistake(f"nested more than {DEEPEST} deep", event.start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _mistake(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _plain(node: yaml.Node | None) -> Setting:
    """Dicts, lists and text. A key without a value keeps its default."""
    if node is None or node.tag.endswith(":null"):
        return None
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        return str(node.value).strip()
    settings: dict[str, Setting] = {}
    for key_node, value_node in node.value:
        key = plain_key(str(_plain(key_node)))
        if key in settings:
            raise _mistake(f"{key} is set twice; keep one", key_node.start_mark)
        settings[key] = _plain(value_node)
    return {key: value for key, value in settings.items() if value is not None}


def _explain(detail: ErrorDetails, file: Path | None, flags: Mapping[str, Setting]) -> str:
    key = ".".join(part for part in detail["loc"] if isinstance(part, str))
    if detail["type"] == "extra_forbidden":
        return f"{file}: unknown key {key!r}. {_suggest(key)}"
    # For a union, pydantic adds the name of a member to the key.
    key = next((known for known in keys() if key.startswith(f"{known}.") and known != "tags"), key)
    flag = "tag" if key == "tags" else key.replace("_", "-")
    where = f"--{flag}" if key in flags else f"{file}: {key}".removesuffix(": ")
    if detail["type"] == "dict_type":
        return f"{where}: is a section. Put lines under it, such as `project: climate`."
    if detail["type"] == "value_error":
        return f"{where}: {detail['ctx']['error']}"
    if detail["type"] == "model_type":
        return f"{where}: is a section. Put keys under it, such as {next(k for k in keys() if key in k)}."
    if not isinstance(detail["input"], str):
        return f"{where}: give one value, not a list or a section."
    return f"{where}: {detail['input'][:60]!r} will not do. {detail['msg'].replace('Input', 'It', 1)}."


def _suggest(key: str) -> str:
    name = key.rpartition(".")[2]
    if "." in key and key in keys():
        return f"Write `{key.partition('.')[0]}:` on a line of its own, and indent `{name}:` under it."

    def likeness(known: str) -> float:
        pairs = ((key, known), (name, known.rpartition(".")[2]))
        return max(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    sections = {known.partition(".")[0] for known in keys()}
    return f"The nearest valid key is {max([*keys(), *sorted(sections)], key=likeness)!r}."


def keys(model: type[BaseModel] = Config, prefix: str = "") -> Iterator[str]:
    """Every setting's name, such as `site.cores`."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from keys(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name


def _absolute(path: Path | str, folder: Path) -> Path:
    return Path(os.path.abspath(folder / os.path.expanduser(path)))


def _locate(analysis: str, folder: Path) -> str:
    source, _, name = (part.strip() for part in analysis.rpartition(":"))
    if not source:
        return analysis
    return f"{_absolute(source, folder) if source.endswith('.py') else source}:{name}"
