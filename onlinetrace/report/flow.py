"""The one picture that leads from the run, through its phases, to compute and waiting."""

from onlinetrace.report import words
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import MPI_COLOUR, NOISE_COLOUR, Section
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_MOST_PHASES = 5
_LEAST_SHARE = 0.05
_RUN, _COMPUTE, _WAITING = range(3)
_LIGHT, _DARK = "rgba(184,190,198,0.35)", "rgba(61,68,80,0.55)"


def flow(report: Json) -> Section | None:
    phases = [p for p in report.get("phases") or () if p.get("share") and p.get("room") is not None]
    if not phases:
        return None
    named = max(1, sum(phase["share"] >= _LEAST_SHARE for phase in phases[:_MOST_PHASES]))
    parts = [(f"Phase {p['id']}", p["share"], p["room"]) for p in phases[:named]]
    if rest := phases[named:]:
        name = several(len(rest), "more phase")
        parts.append((name, sum(p["share"] for p in rest), sum(p["room"] for p in rest)))
    total, waiting = sum(share for _, share, _ in parts), sum(room for _, _, room in parts)
    labels = ["Run", f"Compute {words.percent(total - waiting)}", f"Waiting {words.percent(waiting)}"]
    links = []
    for node, (name, share, room) in enumerate(parts, start=len(labels)):
        labels.append(plot_text(f"{name}: {words.percent(share)}"))
        links += [
            (_RUN, node, share, _LIGHT),
            (node, _COMPUTE, share - room, _LIGHT),
            (node, _WAITING, room, _DARK),
        ]
    sankey = {
        "type": "sankey",
        "textfont": {"shadow": "0 0 2px white, 0 0 2px white, 0 0 3px white, 0 0 3px white"},
        "valueformat": ".1%",
        "node": {
            "label": labels,
            "color": [MPI_COLOUR if node == _WAITING else NOISE_COLOUR for node in range(len(labels))],
            "line": {"width": 0},
            "pad": 16,
            "thickness": 12,
        },
        "link": dict(zip(("source", "target", "value", "color"), zip(*links, strict=True), strict=True)),
    }
    layout = {"height": 190, "margin": {"l": 2, "r": 2, "t": 8, "b": 10}}
    notes = [f"{words.percent(1 - total)} of the run is in no listed phase."] if total < 0.995 else []
    return Section(
        "From the run, through its phases, to compute and waiting",
        figures=[{"data": [sankey], "layout": layout}],
        notes=notes,
    )
