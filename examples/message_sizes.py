"""An analysis of your own: a histogram of message sizes for each call site.

Name it in the configuration, and find the result in report.json under `analyses`:

    analyses: [message_sizes.py:MessageSizes]
"""

from collections import Counter, defaultdict

import numpy as np

import onlinetrace


class MessageSizes(onlinetrace.Analysis):
    def __init__(self):
        self.totals = defaultdict(Counter)
        self.complete = True

    def leaf(self, window):
        events = window.events
        sends = events["op"] == "send"
        limits = 2 ** np.ceil(np.log2(np.maximum(events["bytes"][sends], 1))).astype(np.int64)
        bins, counts = np.unique(np.column_stack([events["site"][sends], limits]), axis=0, return_counts=True)
        return {"complete": window.complete, "bins": np.column_stack([bins, counts])}

    def merge(self, first, second):
        rows = np.concatenate([first["bins"], second["bins"]])
        bins, index = np.unique(rows[:, :2], axis=0, return_inverse=True)
        counts = np.bincount(index.ravel(), rows[:, 2]).astype(np.int64)
        return {"complete": first["complete"] and second["complete"], "bins": np.column_stack([bins, counts])}

    def root(self, merged, site):
        self.complete &= merged["complete"]
        for place, limit, count in merged["bins"].tolist():
            self.totals[place][limit] += count
        sites = [
            {
                "call": site(place)["call"],
                "code": site(place)["code"],
                "up_to_bytes": dict(sorted(sizes.items())),
            }
            for place, sizes in self.totals.items()
        ]
        return {"complete": self.complete, "sites": sites}
