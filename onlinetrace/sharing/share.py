"""Makes one archive of a run, within a budget."""

import contextlib
import math
import zlib
from typing import NamedTuple

from msgspec.structs import replace

from onlinetrace.errors import InputError
from onlinetrace.model.measured import Shared
from onlinetrace.model.regions import Manifest
from onlinetrace.model.report import Documents, Report
from onlinetrace.sharing.documents import files_of, noted
from onlinetrace.sharing.redaction import Redaction
from onlinetrace.sharing.regions import KeptTrace, select
from onlinetrace.sharing.thinning import MILD_STEPS, Thinned, thinner_and_thinner
from onlinetrace.store import archive, format1, layout, limits
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import format_size

LARGEST_BUDGET = 200_000_000  # the archive is made in memory
_FOR_TRACE = 0.5  # of the budget, if mild thinning can free it
_OTHER_BYTES = 1200  # the headers, the manifest, the settings and the note of what is left out, compressed
_SLACK = 300  # bytes by which two tries may differ for other reasons, such as the words of that note


class Packed(NamedTuple):
    content: bytes
    report: Report


def share(folder: RunFolder, budget: int, redact: bool) -> Packed:
    documents, redaction, others = folder.documents, None, {}
    was_redacted = bool(documents.report.shared and documents.report.shared.redacted)
    if redact and not was_redacted:
        redaction = Redaction(documents)
        documents = redaction.of_documents(documents)
    else:
        with contextlib.suppress(FileNotFoundError):
            others[layout.CONFIG] = folder.read(layout.CONFIG)
    report = documents.report = replace(documents.report, shared=Shared(redact or was_redacted), writer=None)
    for thinned, room in _candidates(documents, budget):
        while True:
            trace = select(folder, report.regions, room, redaction)
            packed = _packed(thinned, trace, others, budget)
            if (excess := len(packed.content) - budget) <= 0:
                return packed
            if not trace.regions:
                break
            room = trace.size - excess - _SLACK
    least = math.ceil((len(packed.content) + _SLACK) / 1000)
    raise InputError(
        f"Even the summary of {folder.path} does not fit {format_size(budget)}. Give --budget {least}kB or more."
    )


def _candidates(documents: Documents, budget: int) -> list[tuple[Thinned, int]]:
    """The JSON to try, in order, each with the bytes that it leaves for the trace."""
    wanted = min(sum(region.bytes for region in documents.report.regions), int(_FOR_TRACE * budget))
    candidates: list[tuple[Thinned, int]] = []
    for thinned in thinner_and_thinner(documents):
        if candidates and (candidates[0][1] >= wanted or thinned.steps > MILD_STEPS):
            candidates.append((thinned, 0))
        else:
            size = len(zlib.compress(b"".join(files_of(thinned.documents).values())))
            candidates = [(thinned, budget - size - _OTHER_BYTES)]
    return candidates


def _packed(thinned: Thinned, trace: KeptTrace, others: dict[str, bytes], budget: int) -> Packed:
    documents = noted(thinned.documents, thinned.left_out, budget, trace.lost)
    findings = documents.report.findings
    # What was found in a whole region is not known of a part.
    of_whole_regions = [region for region in findings.regions if region.id in trace.whole]
    report = replace(
        documents.report,
        regions=trace.regions,
        trace_bytes=sum(region.bytes for region in trace.regions),
        findings=replace(findings, regions=of_whole_regions),
    )
    files = files_of(Documents(report, documents.detail, documents.sites))
    files |= {layout.MANIFEST: format1.encoded(Manifest(trace.regions, trace.chunks))} | others | trace.files
    content = archive.pack(files)
    excess = (limits.json_excess(files[name], len(content)) for name in layout.JSON_FILES)
    if len(files) > archive.MOST_MEMBERS or any(excess):
        raise InputError("No reader would open so large an archive. Give a smaller --budget.")
    return Packed(content, report)
