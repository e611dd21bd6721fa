"""A host's running sums for each mark."""

from typing import Any

import numpy as np

from onlinetrace.arrays import join, sum_by_key, table
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

# `longest` is the time of the rank that has most. The `slowest` rank has the `most` useful time.
_MARK = np.dtype(
    [(name, "i8") for name in ("key", "count", "ranks", "slowest")]
    + [(name, "f8") for name in ("time", "useful", "longest", "most")]
)
_MOST_SENT = 1024


def sums(host: Host, _: None) -> dict[str, Any] | None:
    tables = [rank.memory.marks for rank in host.ranks.values()]
    if not tables:
        return None
    host.now()
    totals = [each.totals() for each in tables]
    rows, keys = join(totals), np.concatenate([each.keys for each in tables])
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
        slowest=np.repeat(list(host.ranks), list(map(len, totals))),
    )
    texts = {key: text for each in tables for key, text in each.texts.items()}
    return merge([{"marks": marks[marks["count"] > 0], "texts": texts}])


def merge(values: list[dict[str, Any]]) -> dict[str, Any]:
    rows = np.concatenate([value["marks"] for value in values])
    longest = sum_by_key([rows[np.argsort(-rows["longest"])]], ["longest"])["longest"]
    rows = sum_by_key([rows[np.argsort(-rows["most"])]], ["most", "slowest"])
    rows["longest"] = longest
    rows = rows[np.argsort(-rows["time"])[:_MOST_SENT]]
    wanted = set(rows["key"].tolist())
    return {
        "marks": rows,
        "texts": {key: value["texts"][key] for value in values for key in wanted & value["texts"].keys()},
    }


SUM: Step[None, dict[str, Any]] = Step("marks.sum", sums, merge)
