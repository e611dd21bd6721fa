"""What an archive's ids stand for."""

import re
from collections import defaultdict
from typing import Any

import _otf2

from onlinetrace.model import extrae
from onlinetrace.model.calls import call_info
from onlinetrace.sources.imports.otf2.archive import Record
from onlinetrace.sources.imports.trace import SourcePlace, waits_for_device


class Definitions:
    def __init__(self, records: dict[str, list[Record]]) -> None:
        texts = defaultdict[int, str](str, records["String"])
        self.rate = int(records["ClockProperties"][0][0])
        threads = {
            key: rest for key, _, kind, *rest in records["Location"] if kind == _otf2.LOCATION_TYPE_CPU_THREAD
        }
        self.events = {location: count for location, (count, _) in threads.items()}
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
        self.calls = _calls(
            self.regions, {key: paradigm for key, _, _, _, _, paradigm, *_ in records["Region"]}
        )
        self.has_mpi = bool(of_mpi) or any(call.startswith("MPI_") for call in self.calls.values())
        self.has_more_lanes = any(
            kind == _otf2.LOCATION_TYPE_ACCELERATOR_STREAM for _, _, kind, *_ in records["Location"]
        ) or any(region[5] == _otf2.PARADIGM_OPENMP for region in records["Region"])
        self.places = {
            key: SourcePlace(None, texts[file], line) if line else SourcePlace(texts[file])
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
        self.metrics = {
            key: [members[member] for member in listed] for key, listed, *_ in records["MetricClass"]
        }


def _calls(names: dict[int, str], paradigms: dict[int, Any]) -> dict[int, str]:
    """The regions that are MPI's functions, or waits for a device. A user's function may be named like the former.

    So only where a tool marks no region as MPI's, as EZTrace does not, are they known by the standard's names.
    """
    marked = {key for key, paradigm in paradigms.items() if paradigm == _otf2.PARADIGM_MPI}
    calls = {key: name for key, name in names.items() if waits_for_device(name)}
    for key, name in names.items():
        # Fortran's names become C's. Some tools add brackets, and the language.
        if match := re.fullmatch(r"mpi_(\w+?)_*(\(\).*)?", name.strip(), re.IGNORECASE | re.ASCII):
            call = f"MPI_{match[1].capitalize()}"
            if key in marked if marked else call in extrae.VALUES or call_info(call).family:
                calls[key] = call
    return calls
