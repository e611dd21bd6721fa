"""The model that the terminal and the page both draw. Every string in it is plain text, never markup."""

from dataclasses import dataclass, field, replace

from onlinetrace.model.work import Cluster

# Okabe and Ito's colours, which were made for colour-blind readers, then five more. All show on white and on black.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#7260D4", "#999933", "#B03068", "#44AA99", "#8C6239"),
)
NOISE_COLOUR = "#B8BEC6"
MINOR_COLOUR = "#D9C8B0"
CALL_COLOUR = "#566070"

Figure = dict[str, object]  # Plotly's `{"data": [...], "layout": {...}}`
# These have Plotly's keys.
Trace = dict[str, object]
Axis = dict[str, object]


def figure(
    traces: list[Trace], x: str, y: str, xaxis: Axis | None = None, yaxis: Axis | None = None
) -> Figure:
    """`x` and `y` are the titles of the axes."""
    layout = {
        "xaxis": {"title": {"text": x}, **(xaxis or {})},
        "yaxis": {"title": {"text": y}, **(yaxis or {})},
    }
    return {"data": traces, "layout": layout}


def cluster_colour(cluster: int | None) -> str:
    """The colour that a cluster has unless a larger one took it."""
    return PALETTE[(cluster - 1) % len(PALETTE)] if cluster else NOISE_COLOUR


def cluster_colours(clusters: list[Cluster]) -> dict[int, str]:
    """By id, for a report's clusters, largest first. No small one can be mistaken for a large one."""
    colours: dict[int, str] = {}
    for cluster in clusters:
        free = (c for c in (cluster_colour(cluster.id), *PALETTE) if c not in colours.values())
        colours[cluster.id] = next(free) if len(colours) < len(PALETTE) else MINOR_COLOUR
    return colours


@dataclass
class Table:
    """`align` has an `l` or `r` for each column. `colours` puts a swatch before each row.

    The page draws each row's entry of `shares` as a bar.
    """

    columns: list[str]
    align: str
    rows: list[list[str]]
    colours: list[str] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)

    def without_empty_columns(self) -> "Table":
        keep = [i for i in range(len(self.columns)) if any(row[i] not in ("", "-") for row in self.rows)]
        rows = [[row[i] for i in keep] for row in self.rows]
        columns, align = [self.columns[i] for i in keep], "".join(self.align[i] for i in keep)
        return replace(self, columns=columns, align=align, rows=rows)


@dataclass
class Section:
    """Drawn in the order of its fields. Only the page shows `figures`."""

    title: str
    lines: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
