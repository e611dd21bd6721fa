"""The flame graph: the sampled functions, above the callers that the sites around their bursts have in common."""

from collections import defaultdict
from itertools import dropwhile

from onlinetrace.model.site_names import SiteName
from onlinetrace.report import words
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import NOISE_COLOUR, PALETTE, Section
from onlinetrace.store.folder import RunFolder

_SMALLEST = 0.002  # of the compute time
_ROW_HEIGHT = 30
_ROOT = "All computing"


def flame(folder: RunFolder) -> Section | None:
    samples, sites = folder.detail.samples, folder.sites
    if not samples or not samples.time:
        return None
    # By path of callers: the share with its callees, and without them.
    shares, alone = defaultdict[tuple[str, ...], float](float), defaultdict[tuple[str, ...], float](float)
    for place in samples.places:
        if place.function is not None:
            path = _path(samples.functions[place.function].name, sites[place.previous], sites[place.site])
            alone[path] += place.time / samples.time
            for depth in range(2, len(path) + 1):
                shares[path[:depth]] += place.time / samples.time
    shown = {(_ROOT,): 1.0} | {path: share for path, share in shares.items() if share >= _SMALLEST}
    ids = {path: str(number) for number, path in enumerate(shown)}
    icicle = {
        "type": "icicle",
        "ids": list(ids.values()),
        "parents": [ids.get(path[:-1], "") for path in shown],
        "labels": [plot_text(words.code(path[-1])) for path in shown],
        # Rounding must not make children larger than their parent, which Plotly refuses to draw.
        "values": [share * (1 - 1e-6 * len(path)) for path, share in shown.items()],
        "branchvalues": "total",
        "tiling": {"orientation": "v", "flip": "y"},
        "marker": {
            "colors": [
                PALETTE[1] if 2 * alone[path] > share else NOISE_COLOUR for path, share in shown.items()
            ]
        },
        "textfont": {"color": "#1B2430"},
        "leaf": {"opacity": 1},
        "pathbar": {"visible": False},
        "hovertemplate": "%{label}: %{percentRoot:.1%}<extra></extra>",
    }
    layout = {
        "height": 10 + _ROW_HEIGHT * max(map(len, shown)),
        "margin": {"l": 0, "r": 0, "t": 4, "b": 4},
        "uniformtext": {"minsize": 11, "mode": "hide"},
    }
    note = (
        "Width is compute time, and a click zooms in. The callers, in grey, are those of the calls on both sides "
        "of a sample, so some between them and the sampled function may be missing."
    )
    return Section("Flame graph", figures=[{"data": [icicle], "layout": layout}], notes=[note])


def _path(function: str, before: SiteName, after: SiteName) -> tuple[str, ...]:
    """The function's callers, as far as the calls before and after its burst tell them. Outermost first."""
    stacks = before.stack or [], after.stack or []
    first, last = ([frame.function for frame in stack if frame.function] for stack in stacks)
    if holding := next((names for names in (first, last) if function in names), None):
        return (_ROOT, *reversed(holding[holding.index(function) :]))
    # Both calls may go through one wrapper, so what they share is counted from the outside.
    outermost = next((name for name in reversed(first) if name in last), None)
    if outermost is None:
        return (_ROOT, function)
    inwards = (dropwhile(lambda frame: frame.function != outermost, reversed(stack)) for stack in stacks)
    callers = []
    for frame, other in zip(*inwards, strict=False):
        if frame.function and frame.function == other.function:
            callers.append(frame.function)
        if (frame.code, frame.offset) != (other.code, other.offset) or frame.code == before.code:
            break
    return (_ROOT, *callers, function)
