"""Finds how one thread's work repeats, and where its iterations begin.

Rare calls shift the sequence, so no lag matches it exactly. Instead we look for an anchor: a pair of consecutive
sites that comes back after nearly the same number of calls each time. The rarest anchor that matters marks the
outer period.

`calls` are columns with a row for each call that is not a failed poll: `edge` (a hash of its site and the one
before), `site`, `begin` and `end` (of the burst before it and of the call), `burst` (that burst's length),
`cluster`, `occurrence`, and `open` (the requests in flight before it).
"""

from typing import NamedTuple, TypedDict

import numpy as np

from onlinetrace.arrays import Array, Columns, mix, run_starts

NOTABLE = 0.01  # an outer level adds at least this share of the calls or the time
_MOST_SYMBOLS = 512
_SIGNAL_BINS = 4096
_ROUNDING = 1e-6  # iteration numbers are quotients, so equal ones may differ by this much

# How far a steady level's gaps may be from the usual one, on average.
_SLACK = 0.15  # rare calls lengthen some repetitions
_STRIDED_SLACK = 0.01  # sums of several gaps are regular by chance more easily
_SLACK_PER_GAP = 0.006  # earned by each gap after the second
# An inner level is interrupted by the outer ones, so it is enough that most of many gaps are near the usual one.
_MANY_GAPS, _MOSTLY_NEAR, _NEAR = 10, 0.7, 0.1
_OWN_KIND = 0.8  # a cluster with more of its edge's bursts than this repeats as the edge does
_OWN_FROM, _OWN_TO = 0.7, 1.5  # a call that comes back after so many of a level's lengths is that level's own
_NEXT_LEVEL = 1.1  # levels nearer in length than this ratio are one loop, seen from two anchors
_MANY_INNER = 4  # with this many inner periods in an outer one, a part of one does not matter
_MOSTLY_WHOLE = 0.85  # with fewer, this share of outer periods must agree, or the two merely beat together

_FLAT = 0.02  # a share of computing that varies less than this has no rhythm to find
_LEAST_MATCH = 0.5  # below this autocorrelation, most of the signal does not repeat
_NEARLY_BEST = 0.85  # multiples of the period match about as well, so the first such peak is taken


class Period(TypedDict):
    source: str  # "calls", or "bursts" when only the rhythm of computing repeats
    seconds: float
    nesting: list[int]  # the calls in each level, innermost first
    edge: int  # an iteration begins at every `stride`-th occurrence of this edge
    site: int  # where that edge ends
    stride: int


class _LoopLevel(NamedTuple):
    calls: int
    rows: Array
    steady: bool  # every repetition has about the same length, not only most


def find_period(calls: Columns) -> Period | None:
    return _from_sequence(calls) or _from_signal(calls)


def iteration_rows(calls: Columns, period: Period) -> Array:
    return np.flatnonzero(calls["edge"] == period["edge"])[:: period["stride"]]


def iteration_numbers(calls: Columns, rows: Array, stride: int = 1) -> Array:
    """How many iterations the thread had done at each row, if its site was always called at today's rate."""
    occurrence = calls["occurrence"][rows].astype(float)
    if len(rows) <= stride:
        return occurrence
    return np.asarray(occurrence / max(np.median(occurrence[stride:] - occurrence[:-stride]), 1))


def awkwardness(calls: Columns, rows: Array) -> tuple[float, bool, float]:
    """Lowest for the best place to cut: no request in flight, the top of the loop, a long burst."""
    rows = rows[rows > 0][:64]
    if len(rows) < 2:
        return np.inf, True, 0
    # At the top of the loop, this site and the one before have both been through as many iterations.
    step = max(np.median(np.diff(calls["occurrence"][rows - 1].astype(float))), 1)
    ahead = iteration_numbers(calls, rows)[0] - (calls["occurrence"][rows[0] - 1] + 1.0) / step
    return (
        float(np.median(calls["open"][rows])),
        bool(abs(ahead) > _ROUNDING),
        -float(calls["burst"][rows].mean()),
    )


def _groups(symbols: Array) -> tuple[list[Array], Array]:
    """The rows of each symbol that occurs at least three times, and how often each row's symbol occurs."""
    order = np.argsort(symbols, kind="stable")
    starts = np.flatnonzero(run_starts(symbols[order]))
    sizes = np.diff(starts, append=len(order))
    frequency = np.empty(len(order), np.int64)
    frequency[order] = np.repeat(sizes, sizes)
    often = np.flatnonzero(sizes >= 3)
    often = often[np.argsort(sizes[often], kind="stable")[:_MOST_SYMBOLS]]
    return [order[starts[i] : starts[i] + sizes[i]] for i in often], frequency


def _level(rows: Array, length: int, slack: float) -> _LoopLevel | None:
    if rows[-1] - rows[0] < length / 2:
        return None
    gaps = np.diff(rows[-513:])
    usual = int(np.sort(gaps)[len(gaps) // 2])
    off = np.abs(gaps - usual) / usual
    # Among many rare edges some are regular by chance, so the fewer the gaps, the closer they must agree.
    steady = bool(off.mean() <= min(_SLACK_PER_GAP * (len(gaps) - 2), slack))
    mostly = len(gaps) >= _MANY_GAPS and np.mean(off <= _NEAR) >= _MOSTLY_NEAR
    return _LoopLevel(usual, rows, steady) if steady or mostly else None


def _levels(groups: list[Array], length: int) -> list[_LoopLevel]:
    # Where every edge occurs twice or more in a period, only every second, third or fourth one is regular.
    for stride in range(1, 5):
        slack = _SLACK if stride == 1 else _STRIDED_SLACK
        candidates = [
            _level(rows[::stride], length, slack) for rows in groups if len(rows) > 4 * stride or stride == 1
        ]
        levels = [level for level in candidates if level]
        if any(level.steady for level in levels):
            return sorted(levels, key=lambda level: level.calls)
    return []


def _from_sequence(calls: Columns) -> Period | None:
    length = len(calls["edge"])
    groups, frequency = _groups(calls["edge"])
    # Bursts of several kinds between the same two sites may take turns in a longer period than the calls.
    kinds, kind_frequency = _groups(mix(calls["edge"], calls["cluster"])[:length])
    groups += [
        rows for rows in kinds if calls["cluster"][rows[0]] and len(rows) < _OWN_KIND * frequency[rows[0]]
    ]
    levels = _levels(groups, length)
    time, spacing = calls["end"] - calls["begin"], length / np.maximum(kind_frequency, 1)

    def weight(level: _LoopLevel) -> float:
        in_level = (spacing > _OWN_FROM * level.calls) & (spacing < _OWN_TO * level.calls)
        return float(max(in_level.mean(), time[in_level].sum() / max(time.sum(), 1)))

    nest: list[_LoopLevel] = []
    seen = 0
    for level in levels:
        if level.calls <= _NEXT_LEVEL * seen and not (nest and level.steady and not nest[-1].steady):
            continue
        if level.calls <= _NEXT_LEVEL * seen:
            nest[-1] = level if level.calls <= _NEXT_LEVEL * nest[-1].calls else nest[-1]
        elif not nest or (weight(level) >= NOTABLE and _holds_whole(level, nest[-1])):
            nest.append(level)
        elif weight(level) > weight(nest[-1]):
            nest[-1] = level
        seen = level.calls
    while nest and not nest[-1].steady:
        nest.pop()
    if not nest:
        return None
    outer = nest[-1]
    rivals = [level for level in levels if level.steady and level.calls == outer.calls]
    rows = min(rivals[:32] or [outer], key=lambda level: awkwardness(calls, level.rows)).rows
    edge = int(calls["edge"][rows[0]])
    stride = np.median(np.diff(np.searchsorted(np.flatnonzero(calls["edge"] == edge), rows)))
    seconds = float(np.median(np.diff(calls["begin"][rows]))) * 1e-9
    nesting = [level.calls for level in nest]
    return Period(
        source="calls",
        seconds=seconds,
        nesting=nesting,
        edge=edge,
        site=int(calls["site"][rows[0]]),
        stride=max(round(stride), 1),
    )


def _holds_whole(outer: _LoopLevel, inner: _LoopLevel) -> bool:
    """Whether each outer period has the same number of inner ones, or so many that a part does not matter."""
    counts = np.diff(np.searchsorted(inner.rows, outer.rows))
    if counts.mean() >= _MANY_INNER:
        return True
    return bool(counts.mean() > _NEXT_LEVEL and np.mean(counts == np.median(counts)) >= _MOSTLY_WHOLE)


def _from_signal(calls: Columns) -> Period | None:
    """The lag at which the share of time spent computing best matches itself."""
    if len(calls["begin"]) < 16:
        return None
    done = np.cumsum(calls["burst"])
    times = np.column_stack([calls["begin"], calls["begin"] + calls["burst"]]).ravel()
    grid = np.linspace(times[0], times[-1], _SIGNAL_BINS + 1)
    signal = np.diff(np.interp(grid, times, np.column_stack([done - calls["burst"], done]).ravel()))
    if signal.std() < _FLAT * (grid[1] - grid[0]):
        return None
    spectrum = np.abs(np.fft.rfft(signal - signal.mean(), 2 * _SIGNAL_BINS)) ** 2
    match = np.fft.irfft(spectrum)[: _SIGNAL_BINS // 4] / (_SIGNAL_BINS - np.arange(_SIGNAL_BINS // 4))
    match /= match[0]
    if not (match < 0).any():
        return None
    match[: np.argmax(match < 0)] = 0
    if match.max() < _LEAST_MATCH:
        return None
    rise = int(np.argmax(match >= _NEARLY_BEST * match.max()))
    lag = rise + int(np.argmax(match[rise : rise + rise // 2 + 1]))
    # The last multiple of the lag gives it more precisely than one bin.
    multiple = max((len(match) - lag // 2) // lag, 1)
    lag_estimate = float(lag)
    for repeat in 2 ** np.arange(1, int(np.log2(multiple)) + 1):
        low = min(round(lag_estimate * repeat - lag / 4), len(match) - 1)
        lag_estimate = (low + int(np.argmax(match[low : low + lag // 2 + 1]))) / repeat
    return Period(
        source="bursts",
        seconds=float(lag_estimate * (grid[1] - grid[0])) * 1e-9,
        nesting=[],
        edge=0,
        site=0,
        stride=1,
    )
