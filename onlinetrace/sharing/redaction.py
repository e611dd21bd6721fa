"""Takes users, hosts, paths, arguments and the scheduler's names out of a run. The names of its code stay."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from onlinetrace.model.source import IO, MARKS, SAMPLES, SPANS
from onlinetrace.model.spans import QUOTED_OF_KERNEL
from onlinetrace.sharing import arguments
from onlinetrace.sharing.documents import Documents
from onlinetrace.store.layout import Json

_HIDDEN = "REDACTED"
_KEPT_OF_JOB = ("started", "build_id", "exit_status", "peak_memory")
# Fields whose values are our own words or numbers. A host that is called `compute` must not change them.
_OUR_WORDS = {
    *(
        "state",
        "kind",
        "role",
        "call",
        "site",
        "previous",
        "inner_site",
        "ranks",
        "rank_list",
        "cores",
        "cause",
    ),
    *("updated", "started", "format", "source", "reduced", "lacking", "skipped", "left_out", "metrics"),
    *("network", "bindings", "scatter_axes", "build_id", "waiting_for", "library", "obstacle"),
}
# Warnings that quote an error or another host's words, which can hold anything.
_QUOTING = {
    *("internal", "host_error", "write_failed", "analysis_failed", "capture_failed"),
    *("unreachable", "refused_peers", "signature"),
}
# Lists whose names a program makes up as it runs, perhaps from its arguments.
_NAMED_BY_THE_PROGRAM = ("marks", "kernels", "names")
_PATH = re.compile(r"(?<![\w%)>/])(?:~|\.\.?)?/[^\s/]\S*(?<![.,;:)])")
_KERNELS_PATH = re.compile(r"/(?:proc/sys|sys)/\S*")
_MPI_NAME = re.compile(r"[A-Za-z()® :]*(?:[0-9]+ Version ?: ?)?[0-9][0-9.]*")
_SHORTEST_WITHIN = 6  # a name this long is no chance part of a longer word


class Redaction:
    """A host or a file has one new name, wherever it occurs."""

    def __init__(self, documents: Documents) -> None:
        report, job = documents.report, documents.report["job"]
        self._hosts: dict[str, str] = {}
        for host in _hosts([report, documents.detail], ""):
            self._hosts.setdefault(host, f"host-{len(self._hosts) + 1}")
        self._files: dict[str, str] = {}
        for file in [
            *((report.get("io") or {}).get("files") or ()),
            *(documents.detail.get("file_series") or ()),
        ]:
            self._file(file["path"])
        self._accesses = {
            f"{verb} {PurePosixPath(path).name} ": f"{verb} {new} "
            for path, new in self._files.items()
            for verb in ("reading", "writing")
        }
        names = {
            name: _HIDDEN for name in (job.get("user"), job.get("account")) if name and not name.isdigit()
        }
        if source := report.get("source"):
            files = [PurePosixPath(file) for file in (*source["files"], job["command"][0])]
            stems = (file.name.partition(".")[0] for file in files)
            names |= dict.fromkeys(
                [*map(str, files), *(s for s in stems if len(s) >= _SHORTEST_WITHIN)], _HIDDEN
            )
        short = {host.partition(".")[0]: new for host, new in self._hosts.items() if not host[:1].isdigit()}
        self._names = _Replacer(names | short | self._hosts)
        words = [*job["command"][1:], *(job.get("tags") or {}).values(), job.get("scheduler_id") or ""]
        given = arguments.forms(words)
        threads = [each["name"] for each in (report.get("other_threads") or {}).get("names") or ()]
        ends = (end for thread in threads for end in arguments.cut_short(given, thread))
        self._arguments = _Replacer(dict.fromkeys([*given, *ends], _HIDDEN))
        # Our sentences keep a word such as `time`, unless they quote a thread or kernel that is named so.
        quoted = [f"named {thread}" for thread in threads]
        quoted += [kernel["name"][:QUOTED_OF_KERNEL] for kernel in report.get("kernels") or ()]
        anywhere = arguments.unmistakable(given, documents.sites, report.get("functions") or ())
        self._in_sentences = _Replacer(
            dict.fromkeys(anywhere, _HIDDEN)
            | {name: new for name in quoted if (new := self._arguments(name)) != name}
        )

    def of_documents(self, documents: Documents) -> Documents:
        report = documents.report
        own: Json = {"job": self._job(report), "writer": None, "analyses": {}}
        own["warnings"] = [each | {"message": self._warning(each)} for each in report["warnings"]]
        if source := report.get("source"):
            own["source"] = source | {"files": [_HIDDEN] * len(source["files"])}
        if predicted := report.get("predicted"):
            own["predicted"] = predicted | {"base": _HIDDEN}
        cleaned = self.of_json(report | dict.fromkeys(own))
        detail = self.of_json(documents.detail)
        for group in [*(cleaned.get("groups") or ()), *(detail.get("groups") or ())] if source else ():
            group["program"] = _HIDDEN
        return Documents(cleaned | own, detail, self.of_json(documents.sites))

    def of_json(self, value: Any, key: str = "", parent: str = "") -> Any:
        if isinstance(value, dict):
            if key == "host_load":
                return {self._hosts[host]: load for host, load in value.items()}
            return {name: self.of_json(each, name, key) for name, each in value.items()}
        if isinstance(value, list):
            return [self.of_json(each, key, parent) for each in value]
        if not isinstance(value, str) or key in _OUR_WORDS:
            return value
        if key == "host" or (parent, key) == ("hosts", "name"):
            return self._hosts[value]
        if key in ("file", "module", "program") or (parent, key) == ("modules", "path"):
            return self._code_file(value)
        if key == "name" and parent in _NAMED_BY_THE_PROGRAM:
            return self._arguments(self._text(value))
        return self._file(value) if key == "path" else self._text(value)

    def of_column(self, kind: str, column: str, text: str) -> str:
        """A text in a Parquet file of that kind of stream."""
        if column in ("kind", "operation") or not text:
            return text
        if (kind, column) == (IO, "path"):
            return self._file(text)
        if (kind, column) == (SAMPLES, "module"):
            return self._code_file(text)
        if kind in (SAMPLES, SPANS) and len(parts := text.split("\0")) == 3:
            first = parts[0] if parts[0].isdigit() else self._text(parts[0])
            return "\0".join([first, self._code_file(parts[1]), parts[2]])
        return self._arguments(self._text(text)) if kind in (MARKS, SPANS) else self._text(text)

    def _job(self, report: Json) -> Json:
        job = report["job"]
        program = _HIDDEN if report.get("source") else self._code_file(job["command"][0])
        # The rest of an MPI's description says who built it, and where.
        mpi = _MPI_NAME.match(job.get("mpi") or "")
        kept = {name: value if name in _KEPT_OF_JOB else None for name, value in job.items()}
        return kept | {"command": [program], "mpi": mpi and mpi[0], "tags": {}}

    def _warning(self, warning: Json) -> str:
        """A path may have spaces, so nothing shows where it ends."""
        if warning["code"] in _QUOTING or _PATH.search(_KERNELS_PATH.sub("", warning["message"])):
            return f"The text of the warning `{warning['code']}` is redacted."
        return self._in_sentences(self._names(warning["message"]))

    def _file(self, path: str) -> str:
        if re.fullmatch(r"\[[a-z ]+\]", path):  # our name for what is no one file
            return path
        return self._files.setdefault(path, f"file-{len(self._files) + 1}")

    def _code_file(self, path: str) -> str:
        return self._names(path.rpartition("/")[2])

    def _text(self, text: str) -> str:
        if "ing " in text:
            for old, new in self._accesses.items():
                text = text.replace(old, new)
        return self._in_sentences(self._names(_PATH.sub(_HIDDEN, text)))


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
            self._done[text] = self._pattern.sub(lambda found: self._names[found[0]], text)
        return self._done[text]


def _hosts(value: Any, key: str, parent: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        parts: Iterable[tuple[str, Any]] = () if key == "host_load" else value.items()
        yield from value if key == "host_load" else ()
        for name, each in parts:
            yield from _hosts(each, name, key) if name not in ("job", "analyses") else ()
    elif isinstance(value, list):
        for each in value:
            yield from _hosts(each, key, parent)
    elif isinstance(value, str) and (key == "host" or (parent, key) == ("hosts", "name")):
        yield value
