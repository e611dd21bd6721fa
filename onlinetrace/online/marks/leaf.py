"""A host's running sums for each mark."""

from typing import TypedDict

import numpy as np

from onlinetrace.arrays import Array, join, sum_by_key, table, text_key
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

# `longest` is the time of the rank that has most. The `slowest` rank has the `most` useful time.
_MARK = np.dtype(
    [(name, "i8") for name in ("key", "count", "ranks", "slowest")]
    + [(name, "f8") for name in ("time", "useful", "longest", "most")]
)
_MOST_SENT = 1024
# The phases of a training step in their order, by the key of the mark that the recorder gives each.
PHASES = {text_key(f"step: {name}"): name for name in ("input", "forward", "backward", "optimiser")}


class MarkSums(TypedDict):
    marks: Array  # _MARK, with the most time first
    texts: dict[int, str]


def sums(host: Host, _: None) -> MarkSums | None:
    tables = [memory.marks for memory in host.memories.values()]
    if not tables:
        return None
    host.now()
    totals = [labels.totals() for labels in tables]
    rows, keys = join(totals), np.concatenate([labels.keys for labels in tables])
    time, in_calls = (rows[name] * host.tick_length / 1e9 for name in ("ticks", "call_ticks"))
    marks = table(
        _MARK,
        key=keys,
        count=rows["count"],
        ranks=1,
        time=time,
        useful=np.maximum(time - in_calls, 0),
        longest=time,
        most=np.maximum(time - in_calls, 0),
        slowest=np.repeat(list(host.memories), list(map(len, totals))),
    )
    texts = {key: text for labels in tables for key, text in labels.texts.items()}
    return merge([{"marks": marks[marks["count"] > 0], "texts": texts}])


def merge(values: list[MarkSums]) -> MarkSums:
    rows = np.concatenate([value["marks"] for value in values])
    longest = sum_by_key([rows[np.argsort(-rows["longest"])]], ["longest"])["longest"]
    rows = sum_by_key([rows[np.argsort(-rows["most"])]], ["most", "slowest"])
    rows["longest"] = longest
    # The phases stay however brief they are, since the steps are counted from them.
    rows = rows[np.lexsort((-rows["time"], ~np.isin(rows["key"], list(PHASES))))[:_MOST_SENT]]
    rows = rows[np.argsort(-rows["time"])]
    wanted = set(rows["key"].tolist())
    return {
        "marks": rows,
        "texts": {key: value["texts"][key] for value in values for key in wanted & value["texts"].keys()},
    }


SUM: Step[None, MarkSums] = Step("marks.sum", sums, merge)
