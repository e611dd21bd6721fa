"""`onlinetrace symbolize`: names the code of a program that ran stripped."""

from pathlib import Path

import click

from onlinetrace import config_file
from onlinetrace.errors import InputError
from onlinetrace.model.regions import Manifest
from onlinetrace.model.report import Documents
from onlinetrace.report import terminal
from onlinetrace.report.page import single_file
from onlinetrace.report.sections import Section
from onlinetrace.report.summary import verdict_sentence
from onlinetrace.report.words import shell_path
from onlinetrace.sharing.documents import files_of
from onlinetrace.sharing.small_folder import SmallFolder
from onlinetrace.store import format1, layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import parse_size, several

_BUSIEST = 3  # functions; the libraries of lesser ones are not worth a search for debug files
_MOST_BUILDS = 8  # that a message lists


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
    from onlinetrace.sharing.debug_names import new_names
    from onlinetrace.sharing.renaming import renamed

    folder = RunFolder(directory)
    if folder.archive:
        raise InputError(f"{folder.path} is an archive. Unpack it with `tar xf`, and give the folder.")
    documents = folder.documents
    if documents.report.state == "running":
        raise InputError(f"The job of {folder.path} is still running. Try again when it has ended.")
    if documents.detail.modules is None:
        raise InputError(
            f"{folder.path} holds no build ids, as an earlier onlinetrace wrote it. Run the job again."
        )
    names = new_names(documents, places)
    if not (names.sites or names.functions or names.parallel_regions):
        raise InputError(_what_is_needed(folder.path, documents))
    try:
        _write(folder.path, *renamed(documents, folder.manifest, names))
    except OSError as error:
        raise InputError(f"Cannot write in {folder.path}: {error.strerror}. Work on a copy of it.") from None
    title = f"Named {several(len(names.sites), 'site')} and {several(len(names.functions), 'function')}"
    commands = [f"onlinetrace report {shell_path(folder.path)}"]
    sentence = verdict_sentence(RunFolder(folder.path).report)
    terminal.print_sections([Section(title, [sentence], commands=commands)])


def _write(path: Path, documents: Documents, manifest: Manifest) -> None:
    settings = path / layout.CONFIG
    budget = settings.is_file() and config_file.read(settings).get("folder_budget")
    layout.replace_file(path / layout.MANIFEST, format1.encoded(manifest))
    if budget and not (path / layout.REPORT).exists():
        SmallFolder(path, parse_size(str(budget)), documents.report.budget or 0).write(documents)
        return
    for name, content in reversed(files_of(documents).items()):
        layout.replace_file(path / name, content)
        (path / layout.compressed(name)).unlink(missing_ok=True)
    layout.replace_file(path / layout.PAGE, single_file(RunFolder(path)))


def _what_is_needed(path: Path, documents: Documents) -> str:
    lacking = {site.module for site in documents.sites.values() if not site.line}
    lacking |= {function.module for function in documents.report.functions[:_BUSIEST] if not function.line}
    builds = [
        f"{module.path} ({f'build id {module.build_id}' if module.build_id else 'linked without a build id'})"
        for module in documents.detail.modules or ()
        if Path(module.path).name in lacking
    ]
    if not builds:
        return f"The code of {path} has its names and lines already."
    advice = "No file with more names was found. Give --debug the debug files of these builds:"
    return "\n".join([advice, *builds[:_MOST_BUILDS]])
