"""Makes one archive of a run, within a budget."""

import contextlib
import math
import zlib
from typing import NamedTuple

from onlinetrace.errors import InputError
from onlinetrace.sharing.documents import Documents, encoded
from onlinetrace.sharing.redaction import Redaction
from onlinetrace.sharing.regions import Selection, select
from onlinetrace.sharing.thinning import MILD_STEPS, Thinned, thinner_and_thinner
from onlinetrace.store import archive, layout, limits
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.units import format_size

LARGEST_BUDGET = 200_000_000  # the archive is made in memory
_FOR_TRACE = 0.5  # of the budget, if mild thinning can free it
_OTHER_BYTES = 1200  # the headers, the manifest, the settings and the note of what is left out, compressed
_SLACK = 300  # bytes by which two tries may differ for other reasons, such as the words of that note
_REDACTED = "Users, hosts, paths, arguments and tags are redacted. Hosts and files are numbered instead."


class Shared(NamedTuple):
    content: bytes
    report: Json


def share(folder: RunFolder, budget: int, redact: bool) -> Shared:
    documents, redaction = Documents(folder.report, folder.detail, folder.sites), None
    others = {}
    was_redacted = bool((folder.report.get("shared") or {}).get("redacted"))
    if redact and not was_redacted:
        redaction = Redaction(documents)
        documents = redaction.of_documents(documents)
        documents.report["warnings"].append({"code": "redacted", "message": _REDACTED})
    else:
        with contextlib.suppress(FileNotFoundError):
            others[layout.CONFIG] = folder.read(layout.CONFIG)
    documents = documents.with_fields(shared={"redacted": redact or was_redacted}, writer=None)
    regions = documents.report["regions"]
    for thinned, room in _candidates(documents, budget):
        while True:
            shared = _packed(thinned, select(folder, regions, room, redaction), others, budget)
            if (excess := len(shared.content) - budget) <= 0:
                return shared
            if not shared.report["regions"]:
                break
            room = min(room, shared.report["trace_bytes"]) - excess - _SLACK
    least = math.ceil((len(shared.content) + _SLACK) / 1000)
    raise InputError(
        f"Even the summary of {folder.path} does not fit {format_size(budget)}. Give --budget {least}kB or more."
    )


def _candidates(documents: Documents, budget: int) -> list[tuple[Thinned, int]]:
    """The JSON to try, in order, each with the bytes that it leaves for the trace."""
    wanted = min(sum(region["bytes"] for region in documents.report["regions"]), int(_FOR_TRACE * budget))
    found: list[tuple[Thinned, int]] = []
    for thinned in thinner_and_thinner(documents):
        if found and (found[0][1] >= wanted or thinned.steps > MILD_STEPS):
            found.append((thinned, 0))
        else:
            size = len(zlib.compress(b"".join(thinned.documents.files().values())))
            found = [(thinned, budget - size - _OTHER_BYTES)]
    return found


def _packed(thinned: Thinned, trace: Selection, others: dict[str, bytes], budget: int) -> Shared:
    documents = thinned.documents.with_fields(
        regions=trace.regions, trace_bytes=sum(region["bytes"] for region in trace.regions)
    ).noting(trace.left_out | thinned.left_out, budget)
    manifest = {"format": layout.FORMAT, "regions": trace.regions, "chunks": trace.chunks}
    files = documents.files() | {layout.MANIFEST: encoded(manifest)} | others | trace.files
    content = archive.pack(files)
    excess = (limits.json_excess(files[name], len(content)) for name in layout.JSON_FILES)
    if len(files) > archive.MOST_MEMBERS or any(excess):
        raise InputError("No reader would open so large an archive. Give a smaller --budget.")
    return Shared(content, documents.report)
