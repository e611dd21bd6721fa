"""Reads a configuration file as text, or says where it is not YAML."""

from pathlib import Path
from typing import Any

import yaml

from onlinetrace.config_values import Setting, plain_key
from onlinetrace.errors import InputError

LARGEST_FILE = 64_000
DEEPEST = 8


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
