"""The command line of onlinetrace-run."""

import contextlib
import difflib
from collections.abc import Callable, Sequence
from pathlib import Path

from onlinetrace import config_file
from onlinetrace.config import Config
from onlinetrace.config_values import Setting, plain_key
from onlinetrace.errors import InputError

NAME = "onlinetrace-run"


# For each option: what its value is, if it takes one, and its help. Those that do are also listed in
# launcher/run/main.c, for ONLINETRACE_DISABLE.
_OPTIONS = {
    "--config": ("FILE", "Settings in YAML. The options below override it."),
    "--budget": ("SIZE", "The most that the trace may take. [default: 100MB]"),
    "--overhead": (
        "PERCENT|unlimited",
        "The most of the run's time that tracing may take, beyond 0.4 s. [default: 0.2%]",
    ),
    "--sampling": ("auto|off|RATE", "How often to sample functions, such as 97Hz. [default: auto]"),
    "--output": ("DIR", "The run folder. [default: onlinetrace-PROGRAM-DATE-TIME]"),
    "--interval": ("auto|TIME", "How often to analyse, such as 5s. [default: auto]"),
    "--on-error": (
        "stop|continue",
        "After a mistake in the set-up, stop, or run PROGRAM untraced. [default: stop]",
    ),
    "--on-hang": ("report|end", "Only report a hang, or also end the job. [default: report]"),
    "--full": (None, "Keep every event until the budget is spent."),
    "--signature": ("DIR", "Predict the run time from the phases of the run in DIR."),
    "--tag": ("KEY=VALUE", "A label for the job in its report. May be repeated."),
    "--version": (None, "Show the version and exit."),
    "--help": (None, "Show this message and exit."),
}
_TAKES_VALUE = {name: bool(value) for name, (value, _) in _OPTIONS.items()} | {"-h": False}


def _help() -> str:
    import click  # the job waits for our imports

    page = click.HelpFormatter(width=100)
    page.write_usage(f"mpirun -n 64 {NAME}", "[OPTIONS] [--] PROGRAM [ARGUMENTS]...")
    page.write(
        "\n  Run an MPI program, report on it as it runs, and keep a small trace that represents it.\n"
    )
    with page.section("Options"):
        page.write_dl(
            [
                ("-h, --help" if name == "--help" else f"{name} {value or ''}".strip(), text)
                for name, (value, text) in _OPTIONS.items()
            ]
        )
    return f"{page.getvalue()}\n  ONLINETRACE_DISABLE=1 runs PROGRAM untraced.\n"


def _parsed(option: list[str]) -> tuple[str, str | bool]:
    """Its setting's name, and its value."""
    name, equals, attached = option[0].partition("=")
    values = [attached] if equals else option[1:]
    if name not in _TAKES_VALUE:
        nearest = difflib.get_close_matches(name, _OPTIONS, 1)
        raise InputError(
            f"No such option {name!r}.{''.join(f' Did you mean {known!r}?' for known in nearest)}"
        )
    if _TAKES_VALUE[name] != bool(values):
        raise InputError(f"Option {name!r} {'does not take a value' if values else 'requires an argument'}.")
    if values == [""]:
        raise InputError(f"{option[0]} is empty. Is a shell variable not set?")
    if name == "--tag" and "=" not in values[0]:
        raise InputError(f"--tag {values[0][:60]!r} has no value. Write KEY=VALUE.")
    return "help" if name == "-h" else plain_key(name[2:]), values[0] if values else True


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
            return _help()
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
                name, value = _parsed(option)
            except InputError as error:
                if strict:
                    raise InputError(f"{error} `{NAME} --help` lists the options.") from None
                continue
            if name == "tag":
                key, _, text = str(value).partition("=")
                tags[plain_key(key)], flags["tags"] = text.strip(), tags
            else:
                flags[name] = value
        return flags
