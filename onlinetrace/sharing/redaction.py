"""Takes users, hosts, paths, arguments and the scheduler's names out of a run. The names of its code stay.

Each text is changed by its type in model/texts.py. The sentences are then written again from the changed data.
"""

import re
from pathlib import PurePosixPath

from onlinetrace.model.measured import JobFacts
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents, Report
from onlinetrace.model.rewriting import Rewriter, values_of
from onlinetrace.model.site_names import SiteNames
from onlinetrace.model.source import IO, MARKS, SAMPLES, SPANS
from onlinetrace.model.texts import ChosenName, Code, CodeFile, DataFile, Host, Quoted, Sentence
from onlinetrace.report.wording.render import put_in_words
from onlinetrace.sharing import arguments

_HIDDEN = "REDACTED"
_PATH = re.compile(r"(?<![\w%)>/])(?:~|\.\.?)?/[^\s/]\S*(?<![.,;:)])")
_NO_ONE_FILE = re.compile(r"\[[a-z ]+\]")  # such as `[other files]`
# The rest of an MPI's description says who built it, and where.
_MPI_NAME = re.compile(r"[A-Za-z()® :]*(?:[0-9]+ Version ?: ?)?[0-9][0-9.]*")
_SHORTEST_WITHIN = 6  # a name this long is no chance part of a longer word


class Redaction:
    """A host or a file has one new name, wherever it occurs."""

    def __init__(self, documents: Documents) -> None:
        report, job = documents.report, documents.report.job
        hosts = values_of(Host, report, documents.detail)
        self._hosts = {host: f"host-{number}" for number, host in enumerate(hosts, start=1)}
        self._files: dict[str, str] = {}
        short = {host.partition(".")[0]: new for host, new in self._hosts.items() if not host[:1].isdigit()}
        self._without_names = _Replacer(dict.fromkeys(_private_names(report), _HIDDEN) | short | self._hosts)

        given = arguments.forms([*job.command[1:], *job.tags.values(), job.scheduler_id or ""])
        threads = report.other_threads.names if report.other_threads else []
        ends = (end for thread in threads for end in arguments.cut_short(given, thread.name))
        self._without_arguments = _Replacer(dict.fromkeys([*given, *ends], _HIDDEN))
        # With devices, a place on the critical path may be named after a kernel.
        spans = [place.span for path in report.findings.critical_path for place in path.sites if place.span]
        names = map(self._without_paths_and_names, [*spans, *(kernel.name for kernel in report.kernels)])
        kernels = {name: self._without_arguments(name) for name in names}
        self._without_unmistakable = _Replacer(
            dict.fromkeys(arguments.unmistakable(given, _code_names(documents)), _HIDDEN)
            | {old: new for old, new in kernels.items() if new != old}
        )

    def of_documents(self, documents: Documents) -> Documents:
        rewrite = Rewriter(
            {
                Host: self._hosts.__getitem__,
                DataFile: self._data_file,
                CodeFile: self._code_file,
                Code: self._code,
                ChosenName: self._chosen_name,
                Quoted: lambda _: _HIDDEN,
                Sentence: lambda _: "",
            }
        )
        report, detail = rewrite(documents.report), rewrite(documents.detail)
        report.job, report.writer, report.analyses = self._job(documents.report), None, {}
        if report.source:  # its programs are named after the imported files
            for sums in detail.groups:
                sums.program = _HIDDEN
            for group in report.findings.groups:
                group.program = _HIDDEN
        _note_lost_words(report)
        report.warn(Notice("redacted"))
        put_in_words(report)
        sites = SiteNames({site: rewrite(name) for site, name in documents.sites.items()})
        return Documents(report, detail, sites)

    def of_column(self, kind: str, column: str, text: str) -> str:
        """A text in a Parquet file of that kind of stream."""
        if column in ("kind", "operation") or not text:
            return text
        if (kind, column) == (IO, "path"):
            return self._data_file(text)
        if (kind, column) == (SAMPLES, "module"):
            return self._code_file(text)
        if kind in (SAMPLES, SPANS) and len(parts := text.split("\0")) == 3:
            first = parts[0] if parts[0].isdigit() else self._code(parts[0])
            return "\0".join([first, self._code_file(parts[1]), parts[2]])
        return self._chosen_name(text) if kind in (MARKS, SPANS) else self._code(text)

    def _job(self, report: Report) -> JobFacts:
        """Only what is named here is kept."""
        job = report.job
        mpi = _MPI_NAME.match(job.mpi or "")
        return JobFacts(
            command=[_HIDDEN if report.source else self._code_file(job.command[0])],
            mpi=mpi[0] if mpi else None,
            started=job.started,
            build_id=job.build_id,
            exit_status=job.exit_status,
            peak_memory=job.peak_memory,
        )

    def _data_file(self, path: str) -> str:
        if _NO_ONE_FILE.fullmatch(path):
            return path
        return self._files.setdefault(path, f"file-{len(self._files) + 1}")

    def _code_file(self, path: str) -> str:
        return self._without_names(path.rpartition("/")[2])

    def _code(self, code: str) -> str:
        return self._without_unmistakable(self._without_paths_and_names(code))

    def _without_paths_and_names(self, text: str) -> str:
        return self._without_names(_PATH.sub(_HIDDEN, text))

    def _chosen_name(self, name: str) -> str:
        return self._without_arguments(self._code(name))


class _Replacer:
    def __init__(self, names: dict[str, str]) -> None:
        self._names = names
        patterns = (
            re.escape(name) if len(name) >= _SHORTEST_WITHIN else rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
            for name in sorted(filter(None, names), key=len, reverse=True)
        )
        self._pattern = re.compile("|".join(patterns) or "(?!)")
        self._done: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        if text not in self._done:
            self._done[text] = self._pattern.sub(lambda match: self._names[match[0]], text)
        return self._done[text]


def _private_names(report: Report) -> list[str]:
    """The user, the account and the imported files."""
    names = [name for name in (report.job.user, report.job.account) if name and not name.isdigit()]
    if report.source:
        files = [PurePosixPath(file) for file in (*report.source.files, report.job.command[0])]
        stems = (file.name.partition(".")[0] for file in files)
        names += [*map(str, files), *(stem for stem in stems if len(stem) >= _SHORTEST_WITHIN)]
    return names


def _code_names(documents: Documents) -> list[str | None]:
    sites, functions = documents.sites.values(), documents.report.functions
    frames = [frame for site in sites for frame in (site, *(site.stack or ()))]
    return [
        *(site.call for site in sites),
        *(name for frame in frames for name in (frame.function, frame.file, frame.module)),
        *(name for function in functions for name in (function.name, function.file, function.module)),
    ]


def _note_lost_words(report: Report) -> None:
    """Earlier releases kept these sentences without their data, so they cannot be written again."""
    for warning in report.warnings:
        if not warning.notices:
            warning.notices = [Notice("redacted", "warning", names={"warning": warning.code})]
    for stage in report.stages:
        if stage.change and not stage.differences:
            stage.differences = [Notice("redacted", "change")]
