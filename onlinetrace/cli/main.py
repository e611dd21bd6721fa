"""Finds the subcommands and turns errors into exit codes.

A module of this package that has a `command` is a subcommand. Only the one that is used is imported.
"""

import os
import pkgutil
import signal
import sys
from importlib import import_module
from pathlib import Path

import click

from onlinetrace.errors import InputError
from onlinetrace.notify import printable


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
        return sorted(name for name in names if name != "main")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f"{__package__}.{cmd_name}"), "command", None)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="onlinetrace", message="onlinetrace %(version)s")
def commands() -> None:
    """Read the run folders that `mpirun onlinetrace-run ./app` writes."""


def main() -> None:
    # A terminal that lacks a character, such as µ, must not stop a report.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # A terminated command then unwinds, and removes what it had half written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Our matrices are small. A pool of threads would only spin while NumPy loads, on a node that may be shared.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        commands(prog_name="onlinetrace")
    except InputError as error:
        for line in str(error).split("\n"):
            click.echo(f"onlinetrace: {printable(line)}", err=True)
        sys.exit(2)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        click.echo(f"onlinetrace: {printable(where)}{error.strerror or error}.", err=True)
        sys.exit(2)
    except MemoryError:
        click.echo(
            "onlinetrace: Out of memory. Raise this process's limit (ulimit -v, or the scheduler's), or run the "
            "command on a machine with more.",
            err=True,
        )
        sys.exit(2)
