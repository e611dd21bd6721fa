"""Which function a loss, or a what-if, is about: from the samples in each burst and cluster."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from onlinetrace.answers.accounts import Entry
from onlinetrace.replay.losses import Pair
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_LEAST_SAMPLES = 5  # of a function that is named
_LEAST_PART = 0.1  # of a loss; with less, no one function is the one to change


class Sampled:
    """A function is known by its index in `functions`. None stands for all those that are not listed."""

    def __init__(self, folder: RunFolder) -> None:
        samples = folder.detail.get("samples") or {"functions": [], "places": []}
        self.functions: list[Json] = samples["functions"]
        # By pair of sites, then by cluster, the sampled seconds of each function.
        self.times = defaultdict[Pair, dict[int, defaultdict[int | None, float]]](dict)
        self._counts = Counter[int | None]()
        for previous, site, cluster, function, count, time in samples["places"]:
            self.times[int(previous), int(site)].setdefault(cluster, defaultdict(float))[function] += time
            self._counts[function] += count
        self._bursts = {cluster["id"]: cluster["count"] for cluster in folder.report["clusters"]}

    def cause_of(self, entries: Iterable[Entry]) -> Json | None:
        """The function that most of this waiting is for, with its `part` of it."""
        waited, whole = defaultdict[int | None, float](float), 0.0
        for entry in entries:
            whole += entry.spent.time
            if entry.part.burst and entry.part.burst in self.times:
                excess = self._excess(self.times[entry.part.burst], entry.spent.cluster)
                for function, time in excess.items():
                    waited[function] += entry.spent.time * time / sum(excess.values())
        waited.pop(None, None)
        function = max(waited, key=waited.__getitem__, default=None)
        if (
            function is None
            or waited[function] < _LEAST_PART * whole
            or self._counts[function] < _LEAST_SAMPLES
        ):
            return None
        return self.functions[function] | {"part": waited[function] / whole}

    def _excess(
        self, clusters: dict[int, defaultdict[int | None, float]], late: int
    ) -> dict[int | None, float]:
        """What a burst of the late cluster has beyond the others between its sites, or failing that all it has."""
        together = defaultdict[int | None, float](float)
        for times in clusters.values():
            for function, time in times.items():
                together[function] += time
        counts = {cluster: self._bursts[cluster] for cluster in clusters if self._bursts.get(cluster)}
        if late not in counts:
            return {function: time for function, time in together.items() if time > 0}
        own, others = clusters[late], sum(counts.values()) - counts[late]
        beyond = {
            function: time / counts[late]
            - sum(clusters[each].get(function, 0) for each in counts if each != late) / others
            for function, time in own.items()
            if others
        }
        return {
            function: time
            for function, time in (beyond if sum(beyond.values()) > 0 else own).items()
            if time > 0
        }


def code_of(function: Json) -> str:
    """Such as `force (md.c:18)`."""
    if function["file"] and function["line"]:
        return f"{function['name']} ({function['file'].rpartition('/')[2]}:{function['line']})"
    return str(function["name"])


def says_where(function: Json) -> bool:
    """False for the kernel's clock, generated code, and what is known only by its module."""
    return not function["name"].startswith("[")
