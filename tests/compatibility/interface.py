"""Describes the installed package's public names, commands and settings as JSON data."""

import inspect
import re

import click
import yaml

import onlinetrace
from onlinetrace import config_file
from onlinetrace.cli.main import commands
from tests.compatibility.released import RELEASED
from tests.support.jobs import RUN, run


def _parameters(function):
    """Each as in a `def`, without its annotation."""
    signature = inspect.signature(function)
    return [
        "*, " * (each.kind is each.KEYWORD_ONLY)
        + str(each.replace(annotation=each.empty))
        + ", /" * (each.kind is each.POSITIONAL_ONLY)
        for each in signature.parameters.values()
    ]


def names():
    """For a function its parameters; for a class its bases, and what a subclass must define."""
    found = {}
    for name in onlinetrace.__all__:
        value = getattr(onlinetrace, name)
        if not inspect.isclass(value):
            found[name] = {"parameters": _parameters(value)}
            continue
        found[name] = {
            "bases": [base.__name__ for base in value.__mro__[1:-1]],
            "abstract": sorted(getattr(value, "__abstractmethods__", ())),
        }
        for member, function in inspect.getmembers(value, inspect.isfunction):
            # Users make a Run, but are handed a Window.
            if not member.startswith("_") or (name, member) == ("Run", "__init__"):
                found[f"{name}.{member}"] = {"parameters": _parameters(function)}
    return found


def _takes(parameter):
    return {
        "takes": "nothing" if getattr(parameter, "is_flag", False) else "a value",
        "required": parameter.required,
        "repeats": parameter.multiple or parameter.nargs == -1,
        "choices": list(getattr(parameter.type, "choices", ())),
    }


def flags():
    """By command and flag. Arguments go by their place."""
    context, found = click.Context(commands, **commands.context_settings), {}
    named = {
        f"onlinetrace {name}": commands.get_command(context, name) for name in commands.list_commands(context)
    }
    for name, command in ({"onlinetrace": commands} | named).items():
        # Click keeps a command's help option from its first use, which may have been outside the group.
        helps = click.Option(context.help_option_names, is_flag=True)
        parameters = [*command.params, helps] if command else []
        arguments = [each for each in parameters if isinstance(each, click.Argument)]
        for each in parameters:
            words = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts
            found |= {f"{name} {word}": _takes(each) for word in [*words, *each.secondary_opts]}
    for line in re.findall(r"^  (-\S+(?: \S+)*)", run([RUN, "--help"]).stdout, re.MULTILINE):
        words = line.replace(",", "").split()
        takes = "nothing" if words[-1].startswith("-") else "a value"
        found |= {f"onlinetrace-run {word}": {"takes": takes} for word in words if word.startswith("-")}
    return found


def settings():
    """By key, what a file that sets every key comes to, as a run folder's config.yaml has it."""

    def flat(section, prefix=""):
        for key, value in section.items():
            yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]

    config = config_file.load(RELEASED / "every-key.yaml", {}, RELEASED)
    return {key: {"value": value} for key, value in flat(yaml.safe_load(config_file.dump(config)))}


def broken(released, found):
    """The released entries that are gone or would break a caller, and new ones that callers must give."""

    def keeps(aspect, before, after):
        if aspect == "parameters":
            optional = all("=" in each or re.match(r"\*\*?\w", each) for each in after[len(before) :])
            return after[: len(before)] == before and optional
        if aspect in ("bases", "choices"):
            return set(before) <= set(after)
        if aspect == "abstract":
            return set(after) <= set(before)
        return after == before or (aspect, after) in (("required", False), ("repeats", True))

    faults = {
        name: found.get(name, "missing")
        for name, entry in released.items()
        if not all(key in found.get(name, ()) and keeps(key, entry[key], found[name][key]) for key in entry)
    }
    old_commands = {name.removesuffix("--help") for name in released if name.endswith("--help")} - {
        "onlinetrace "
    }
    return faults | {
        name: "new, and required"
        for name, entry in found.items()
        if entry.get("required") and name not in released and name.startswith(tuple(old_commands))
    }
