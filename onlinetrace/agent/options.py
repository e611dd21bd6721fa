"""The command line of onlinetrace-run."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from onlinetrace import config_file
from onlinetrace.config import Config
from onlinetrace.config_values import Setting, plain_key
from onlinetrace.errors import InputError

NAME = "onlinetrace-run"


class _Usage(click.Command):
    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage(f"mpirun -n 64 {NAME}", "[OPTIONS] [--] PROGRAM [ARGUMENTS]...")


# An option that takes a value is also listed in launcher/run/main.c, for ONLINETRACE_DISABLE.
@click.command(NAME, cls=_Usage, add_help_option=False, epilog="ONLINETRACE_DISABLE=1 runs PROGRAM untraced.")
@click.option("--config", metavar="FILE", help="Settings in YAML. The options below override it.")
@click.option("--budget", metavar="SIZE", help="The most that the trace may take. [default: 100MB]")
@click.option(
    "--overhead",
    metavar="PERCENT|unlimited",
    help="The most of the run's time that tracing may take, beyond 0.4 s. [default: 0.2%]",
)
@click.option(
    "--sampling", metavar="auto|off|RATE", help="How often to sample functions, such as 97Hz. [default: auto]"
)
@click.option("--output", metavar="DIR", help="The run folder. [default: onlinetrace-PROGRAM-DATE-TIME]")
@click.option("--interval", metavar="auto|TIME", help="How often to analyse, such as 5s. [default: auto]")
@click.option(
    "--on-error",
    metavar="stop|continue",
    help="After a mistake in the set-up, stop, or run PROGRAM untraced. [default: stop]",
)
@click.option(
    "--on-hang", metavar="report|end", help="Only report a hang, or also end the job. [default: report]"
)
@click.option("--full", is_flag=True, default=None, help="Keep every event until the budget is spent.")
@click.option("--signature", metavar="DIR", help="Predict the run time from the phases of the run in DIR.")
@click.option("--tag", metavar="KEY=VALUE", help="A label for the job in its report. May be repeated.")
@click.option("--version", is_flag=True, default=None, help="Show the version and exit.")
@click.option("--help", "-h", is_flag=True, default=None, help="Show this message and exit.")
def _command() -> None:
    """Run an MPI program, report on it as it runs, and keep a small trace that represents it."""


_TAKES_VALUE = {
    name: not getattr(option, "is_flag", False) for option in _command.params for name in option.opts
}


class Options:
    """Our part of a command line, which ends at the first word that is not an option.

    That word is found even after a mistake, so that `--on-error continue` can still run the program.
    """

    def __init__(self, words: Sequence[str], is_program: Callable[[str], bool]) -> None:
        self._options: list[list[str]] = []
        count = 0
        while count < len(words) and words[count].startswith("-"):
            word, value = words[count], list(words[count + 1 : count + 2])
            count += 1
            if word == "--":
                break
            if word not in _TAKES_VALUE:
                has_value = "=" not in word and any(not (v.startswith("-") or is_program(v)) for v in value)
            else:
                has_value = _TAKES_VALUE[word] and any(not v.startswith("--") for v in value)
            self._options.append([word, *value] if has_value else [word])
            count += has_value
        self.count = count
        self.command = list(words[count:])

    def information(self) -> str | None:
        """The text that --help or --version asks for."""
        flags = self._flags(strict=False)
        if "help" in flags:
            return _command.get_help(click.Context(_command, terminal_width=100)) + "\n"
        if "version" in flags:
            from importlib.metadata import version

            return f"{NAME} {version('onlinetrace')}\n"
        return None

    def config(self, cwd: Path) -> Config:
        flags = self._flags(strict=True)
        file = flags.pop("config", None)
        return config_file.load(Path(str(file)).expanduser() if file else None, flags, cwd)

    def continue_on_error(self, cwd: Path) -> bool:
        """Read on its own, because it matters just when the rest cannot be read."""
        flags = self._flags(strict=False)
        if "on_error" not in flags and "config" in flags:
            with contextlib.suppress(InputError):
                flags = config_file.read(cwd / Path(str(flags["config"])).expanduser())
        return str(flags.get("on_error")).strip().lower() == "continue"

    def _flags(self, strict: bool) -> dict[str, Setting]:
        flags: dict[str, Setting] = {}
        tags: dict[str, Setting] = {}
        for option in self._options:
            try:
                parsed = _command.make_context(NAME, list(option)).params
                if "" in parsed.values():
                    raise click.UsageError(f"{option[0]} is empty. Is a shell variable not set?")
                if tag := parsed.pop("tag"):
                    key, equals, value = tag.partition("=")
                    if not equals:
                        raise click.UsageError(f"--tag {tag[:60]!r} has no value. Write KEY=VALUE.")
                    tags[plain_key(key)] = value.strip()
                    flags["tags"] = tags
            except click.UsageError as error:
                if strict:
                    raise InputError(f"{error.format_message()} `{NAME} --help` lists the options.") from None
            else:
                flags |= {name: value for name, value in parsed.items() if value is not None}
        return flags
