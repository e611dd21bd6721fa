"""`onlinetrace symbolize`: names the code of a program that ran stripped."""

from pathlib import Path

import click

from onlinetrace import config_file
from onlinetrace.errors import InputError
from onlinetrace.report import terminal
from onlinetrace.report.page import single_file
from onlinetrace.report.sections import Section
from onlinetrace.report.summary import verdict_sentence
from onlinetrace.report.words import shell_path
from onlinetrace.sharing.documents import Documents
from onlinetrace.sharing.small_folder import SmallFolder
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import parse_size, several


@click.command("symbolize")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--debug",
    "places",
    metavar="PATH",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A debug file, an unstripped copy, or a folder of them. May be repeated. [default: /usr/lib/debug]",
)
def command(directory: Path, places: tuple[Path, ...]) -> None:
    """Name the code of a stripped program, from debug files of the same build."""
    from onlinetrace.answers.renaming import matching_modules, rename

    folder = RunFolder(directory)
    if folder.archive:
        raise InputError(f"{folder.path} is an archive. Unpack it with `tar xf`, and give the folder.")
    if folder.report["state"] == "running":
        raise InputError(f"The job of {folder.path} is still running. Try again when it has ended.")
    if "modules" not in folder.detail:
        raise InputError(
            f"{folder.path} holds no build ids, as an earlier onlinetrace wrote it. Run the job again."
        )
    sites, functions = rename(folder, matching_modules(folder, places))
    if not sites and not functions:
        raise InputError(_what_is_needed(folder))
    try:
        _write(folder)
    except OSError as error:
        raise InputError(f"Cannot write in {folder.path}: {error.strerror}. Work on a copy of it.") from None
    title = f"Named {several(sites, 'site')} and {several(functions, 'function')}"
    commands = [f"onlinetrace report {shell_path(folder.path)}"]
    terminal.print_sections([Section(title, [verdict_sentence(folder.report)], commands=commands)])


def _write(folder: RunFolder) -> None:
    settings = folder.path / layout.CONFIG
    budget = settings.is_file() and config_file.read(settings).get("folder_budget")
    layout.replace_json(folder.path / layout.MANIFEST, folder.manifest)
    if budget and not (folder.path / layout.REPORT).exists():
        small = SmallFolder(folder.path, parse_size(budget), folder.report["budget"])
        small.write(Documents(folder.report, folder.detail, folder.sites))
        return
    files = {layout.SITES: folder.sites, layout.DETAIL: folder.detail, layout.REPORT: folder.report}
    for name, content in files.items():
        layout.replace_json(folder.path / name, content)
        (folder.path / layout.compressed(name)).unlink(missing_ok=True)
    layout.replace_file(folder.path / layout.PAGE, single_file(folder))


def _what_is_needed(folder: RunFolder) -> str:
    frames = [*folder.sites.values(), *(folder.report.get("functions") or ())[:3]]
    lacking = {frame["module"] for frame in frames if not frame["line"]}
    builds = [
        f"{module['path']} ({f'build id {build}' if (build := module['build_id']) else 'linked without a build id'})"
        for module in folder.detail["modules"]
        if Path(module["path"]).name in lacking
    ]
    if not builds:
        return f"The code of {folder.path} has its names and lines already."
    return "\n".join(
        ["No file with more names was found. Give --debug the debug files of these builds:", *builds[:8]]
    )
