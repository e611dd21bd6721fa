"""What an archive's ids stand for."""

import re
from collections import defaultdict

import _otf2

from onlinetrace.model import extrae
from onlinetrace.sources.imports.otf2.archive import Record
from onlinetrace.sources.imports.trace import Place


class Definitions:
    def __init__(self, records: dict[str, list[Record]]) -> None:
        texts = defaultdict[int, str](str, records["String"])
        self.rate = int(records["ClockProperties"][0][0])
        threads = {
            key: own for key, _, kind, *own in records["Location"] if kind == _otf2.LOCATION_TYPE_CPU_THREAD
        }
        self.events = sum(count for count, _ in threads.values())
        of_mpi = [
            (key, kind, members)
            for key, _, kind, paradigm, _, members in records["Group"]
            if paradigm == _otf2.PARADIGM_MPI
        ]
        world = next((members for _, kind, members in of_mpi if kind == _otf2.GROUP_TYPE_COMM_LOCATIONS), ())
        processes = defaultdict[int, list[int]](list)
        for location in dict.fromkeys([*world, *threads]):
            processes[threads[location][1]].append(location)
        self.ranks = list(processes.values())  # the locations of each
        groups = {key: members for key, kind, members in of_mpi if kind != _otf2.GROUP_TYPE_COMM_LOCATIONS}
        # One with no members stands for each rank's own.
        self.communicators = {key: groups[group] for key, _, group, *_ in records["Comm"] if group in groups}
        self.regions = {key: texts[name] for key, name, *_ in records["Region"]}
        self.calls = {key: call for key, name in self.regions.items() if (call := _call_name(name))}
        self.has_more_lanes = len(threads) < len(records["Location"]) or any(
            region[5] == _otf2.PARADIGM_OPENMP for region in records["Region"]
        )
        self.places = {
            key: Place(None, texts[file], line) if line else Place(texts[file])
            for key, file, line in records["SourceCodeLocation"]
        }
        attributes = records["Attribute"]
        self.place_attributes = {
            key for key, *_, kind in attributes if kind == _otf2.TYPE_SOURCE_CODE_LOCATION
        }
        self.polls_attribute = next(
            (key for key, name, *_ in attributes if texts[name] == "failed polls"), -1
        )
        # By metric, each value's counter and whether it is a running total.
        members = {
            key: (extrae.counter_name(texts[name]), mode == _otf2.METRIC_ACCUMULATED_START)
            for key, name, _, _, mode, *_ in records["MetricMember"]
        }
        self.metrics = {key: [members[each] for each in own] for key, own, *_ in records["MetricClass"]}


def _call_name(region: str) -> str | None:
    """Fortran's names become C's."""
    match = re.fullmatch(r"mpi_(\w+?)_*", region, re.IGNORECASE | re.ASCII)
    return f"MPI_{match[1].capitalize()}" if match else None
