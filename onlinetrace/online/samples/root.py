"""The report's `functions`, and the table of samples from which the answers name the code."""

import math
import re

import numpy as np
from msgspec.structs import asdict

from onlinetrace.arrays import Array, mix, sum_by_key, table
from onlinetrace.model.detail import LoadedModule, SampledFunction, SampledPlace, Samples
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.model.texts import SiteId
from onlinetrace.model.work import Function, FunctionName
from onlinetrace.online.feature import Feature
from onlinetrace.online.run_state import RunState
from onlinetrace.online.samples.functions import NONE, Functions
from onlinetrace.online.samples.leaf import SUM, SUMS, TIMES, merge_sums

_LABELS = ("previous", "site", "cluster", "function", "native")
_NAMED = np.dtype([(name, "i8") for name in ("key", *_LABELS, "samples")] + [(name, "f8") for name in TIMES])
_MOST_FUNCTIONS, _MOST_IN_CLUSTER = 50, 3
_MOST_IN_DETAIL, _MOST_PLACES = 300, 1500
_WORTH_LINES = 0.01  # of the compute time, for which a library's debug information is read
_LEAST_NATIVE = 0.1  # of a Python function's time
_INTERPRETER = re.compile(r".*/(lib)?python[0-9.]*(\.so[0-9.]*)?")
_Z = 1.96  # standard deviations on either side of a 95% interval


class SamplesFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._functions = Functions(run.sites.namer)
        self._unnamed, self._named = np.zeros(0, SUMS), np.zeros(0, _NAMED)
        self._texts: dict[int, str] = {}
        self._described: dict[int, FunctionName] = {}
        self._refused: str | None = None

    def before_report(self) -> None:
        run = self.run
        if run.job.config.sampling == "off":
            return
        run.until_settled(self._gather)
        run.overhead.skipped.discard("functions")
        if len(self._unnamed) and run.overhead.affords("functions"):
            with run.overhead.meter("functions"):
                self._name()
        elif len(self._unnamed):
            run.overhead.skipped.add("functions")

    def report(self, into: Documents) -> None:
        into.report.functions = self._entries(self._named, _MOST_FUNCTIONS)
        rows, clusters = self._named[np.argsort(self._named["cluster"], kind="stable")], into.report.clusters
        ids = [cluster.id for cluster in clusters]
        firsts, ends = (np.searchsorted(rows["cluster"], ids, side) for side in ("left", "right"))
        for cluster, first, end in zip(clusters, firsts, ends, strict=True):
            cluster.functions = self._entries(rows[first:end], _MOST_IN_CLUSTER)
        into.detail.samples = self._detail()
        modules = self.run.sites.namer.modules
        into.detail.modules = [LoadedModule(path, module.build_id) for path, module in modules.items()]
        if self._refused:
            into.report.warn(Notice("no_sampling", "not_mapped", names={"error": self._refused}))

    def _gather(self) -> int:
        result = self.run.tree.ask(SUM, None)
        for part in filter(None, (result.value, result.late)):
            self._unnamed = merge_sums([self._unnamed, part["sums"]])
            self._texts |= part["texts"]
            self._refused = self._refused or part["refused"]
        return self.run.ranks.everyone & ~result.answered

    def _name(self) -> None:
        rows, self._unnamed = self._unnamed, np.zeros(0, SUMS)
        native, python = self._functions.native(rows, self._texts), self._functions.python(rows, self._texts)
        labels = {name: rows[name] for name in ("previous", "site", "cluster")}
        labels |= {
            "function": np.where(python == NONE, native, python),
            "native": np.where(python == NONE, NONE, native),
        }
        sums = {name: rows[name] for name in ("samples", *TIMES)}
        new = table(_NAMED, key=mix(*labels.values()), **labels, **sums)
        self._named = sum_by_key([self._named, new], _LABELS)
        times = np.bincount(self._named["function"], self._named["time"])
        self._described = {
            number: self._functions.describe(
                number, self.run.last and times[number] >= _WORTH_LINES * times.sum()
            )
            for number in _largest(times, _MOST_FUNCTIONS)
        }

    def _describe(self, number: int) -> FunctionName:
        if number not in self._described:
            self._described[number] = self._functions.describe(number, False)
        return self._described[number]

    def _entries(self, rows: Array, most: int) -> list[Function]:
        times, counts, squares = (
            np.bincount(rows["function"], rows[name]) for name in ("time", "samples", "squares")
        )
        total, all_squares, entries = float(times.sum()), float(squares.sum()), []
        for number in _largest(times, most):
            share = float(times[number]) / total
            is_python = self._functions.listed[number].line is not None
            entries.append(
                Function(
                    **asdict(self._describe(number)),
                    share=share,
                    error=share_error(share, float(squares[number]) / total**2, all_squares / total**2),
                    samples=int(counts[number]),
                    native=self._native(rows[rows["function"] == number]) if is_python else None,
                )
            )
        return entries

    def _native(self, rows: Array) -> str | None:
        """The largest callee of a Python function, unless nearly all its time is the interpreter's."""
        times, listed = np.bincount(rows["native"], rows["time"]), self._functions.listed
        callees = [n for n in _largest(times, len(times)) if not _INTERPRETER.fullmatch(listed[n].path)]
        return listed[callees[0]].name if times[callees].sum() >= _LEAST_NATIVE * times.sum() else None

    def _detail(self) -> Samples | None:
        if not len(self._named):
            return None
        rows = self._named.copy()
        numbers = _largest(np.bincount(rows["function"], rows["time"]), _MOST_IN_DETAIL)
        serial = np.bincount(rows["function"], rows["serial"]) / 1e9
        index = np.full(len(self._functions.listed), NONE)
        index[numbers] = np.arange(len(numbers))
        rows["function"] = index[rows["function"]]
        rows["function"][np.argsort(-rows["time"])[_MOST_PLACES:]] = NONE
        rows["key"] = mix(*(rows[name] for name in _LABELS[:-1]))
        rows = sum_by_key([rows], _LABELS)
        rows = rows[np.argsort(-rows["time"])[: 2 * _MOST_PLACES]]
        functions = [self._sampled(number, float(serial[number])) for number in numbers]
        places = [
            SampledPlace(
                SiteId(previous),
                SiteId(site),
                cluster,
                None if function == NONE else function,
                samples,
                round(time) / 1e9,
            )
            for _, previous, site, cluster, function, _, samples, time, *_ in rows.tolist()
        ]
        return Samples(float(self._named["time"].sum()) / 1e9, functions, places)

    def _sampled(self, number: int, serial: float) -> SampledFunction:
        function = self._functions.listed[number]
        return SampledFunction(
            **asdict(self._describe(number)),
            serial=serial,
            extents=sorted(function.extents),
            busiest=max(function.times, key=function.times.__getitem__, default=None),
        )


def _largest(times: Array, most: int) -> list[int]:
    order = np.argsort(-times, kind="stable")[:most]
    return list(order[times[order] > 0].tolist())


def share_error(share: float, own_squares: float, all_squares: float) -> float:
    """Half of Agresti and Coull's 95% interval, which is not 0 where every sample agrees.

    The squares are sums over the function's samples and over all, of weights that add up to 1. They give the
    number of equal samples that would be as precise. That is fewer for a function whose own samples are the heavy
    ones. It is not taken to be more for one with light samples, since the heavy ones may have missed it.
    """
    variance = own_squares * (1 - share) ** 2 + (all_squares - own_squares) * share**2
    samples = 1 / max(all_squares, variance / (share * (1 - share)) if share < 1 else 0)
    count = samples + _Z**2
    centre = (share * samples + _Z**2 / 2) / count
    return _Z * math.sqrt(centre * (1 - centre) / count)


FEATURE = SamplesFeature
