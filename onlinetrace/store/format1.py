"""The only reader and writer of a run's JSON, with all that the folders of earlier releases need.

docs/formats.md describes the format. Reading checks every field against its type in model/, so whatever fails
later is our own fault, and not the folder's.
"""

import json
import math
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import msgspec

from onlinetrace.model.detail import Detail, SampledStack, Samples, StackNode
from onlinetrace.model.endings import MergedStack
from onlinetrace.model.findings import Findings
from onlinetrace.model.measured import Load
from onlinetrace.model.regions import Manifest
from onlinetrace.model.report import Report
from onlinetrace.model.site_names import SiteName, SiteNames
from onlinetrace.model.texts import SiteId
from onlinetrace.model.work import Devices, DeviceTotals

FORMAT = 1
_DIGITS_AS_ZEROS, _ENDLESS_NUMBER = bytes.maketrans(b"123456789", b"0" * 9), b"0" * 300

T = TypeVar("T")


class NewerFormatError(Exception):
    """Its argument is the format's number."""


def read_report(content: bytes) -> Report:
    """This and the other readers raise ValueError for what onlinetrace did not write."""
    fields = _parsed(content)
    report = _typed(fields, Report)
    report.findings = _typed(fields, Findings)
    if not datetime.fromisoformat(report.updated).tzinfo:
        raise ValueError("`updated` has no time zone")
    for load in report.load, *(stage.load for stage in report.stages):
        _split_off_cpu(load)
    _sum_devices(report.devices)
    _split_slowdown(report)
    return report


def read_detail(content: bytes) -> Detail:
    detail = _typed(_parsed(content), Detail)
    _add_stacks(detail.samples)
    return detail


def read_sites(content: bytes) -> SiteNames:
    return SiteNames(_typed(_parsed(content), dict[int, SiteName]))


def read_stacks(content: bytes) -> list[MergedStack]:
    return _typed(_parsed(content), list[MergedStack])


def read_manifest(content: bytes) -> Manifest:
    return _typed(_parsed(content), Manifest)


def plain(value: object) -> Any:
    """As `json.loads` would give it. Any record of the model will do, and so will a command's result."""
    fields = msgspec.to_builtins(
        dict(value) if isinstance(value, SiteNames) else value, str_keys=True, enc_hook=_plain_number
    )
    if isinstance(value, Report):
        _spread_findings(fields, fields.pop("findings"))
    return fields


def encoded(value: object, indent: int | None = None) -> bytes:
    """msgspec's own encoder would refuse a file's name that is not Unicode."""
    separators = None if indent else (",", ":")
    return json.dumps(plain(value), indent=indent, separators=separators, allow_nan=False).encode()


def _spread_findings(report: dict[str, Any], findings: dict[str, Any]) -> None:
    """The file has them beside the measurements that they are about."""
    for stage, figures in zip(report["stages"], findings.pop("stages"), strict=False):
        stage |= figures
    by_region = {figures["id"]: figures for figures in findings.pop("regions")}
    for region in report["regions"]:
        region |= by_region.get(region["id"], {"efficiency": None, "replay": None})
    cores = findings.pop("cores") or {"breakdown": None}
    report |= findings | {"cores": report["cores"] and report["cores"] | cores}


def _split_off_cpu(load: Load | None) -> None:
    """The first release told sleep from waiting for a core only on the rank that was off the CPU most."""
    if load and load.blocked is None and load.off_cpu is not None:
        worst, time = load.most_off_cpu, load.mean * load.off_cpu
        load.blocked = time * worst.slept / worst.share if worst and worst.share else 0.0
        load.preempted = time - load.blocked


def _add_stacks(samples: Samples | None) -> None:
    """Earlier releases sampled only the main thread's innermost function."""
    if samples and not samples.nodes:
        samples.nodes = [StackNode(None, function) for function in range(len(samples.functions))]
        samples.stacks = [
            SampledStack(place.function, index, None, "main", "work", place.samples, place.time)
            for index, place in enumerate(samples.places)
            if place.function is not None
        ]


def _sum_devices(measured: Devices | None) -> None:
    """Earlier releases listed every device instead."""
    if measured and measured.devices and not measured.totals:
        times = [(device.kernels, device.copies, device.collectives) for device in measured.devices]
        kernels, copies, collectives = map(sum, zip(*times, strict=True))
        busiest = max(measured.devices, key=lambda device: device.kernels)
        measured.totals = DeviceTotals(
            len(times), kernels, copies, collectives, max(map(sum, times)), busiest
        )


def _split_slowdown(report: Report) -> None:
    """The first release's slowdown was that of our processes and the recorder, and no more."""
    cost = report.overhead
    if cost.slowdown is not None and cost.taken_by_processes is None:
        in_a_rank = (cost.recorder_time or 0) / max(report.ranks, 1)
        cost.taken_by_processes = max(cost.slowdown * report.elapsed - in_a_rank, 0)


def _parsed(content: bytes) -> object:
    """msgspec's parser is the quicker, but it refuses a file's name that is not Unicode, and takes any integer."""
    try:
        fields = (
            None if _ENDLESS_NUMBER in content.translate(_DIGITS_AS_ZEROS) else msgspec.json.decode(content)
        )
    except (msgspec.DecodeError, RecursionError):
        fields = None
    try:
        fields = fields or json.loads(
            content,
            parse_int=partial(_figure, int),
            parse_float=partial(_figure, float),
            parse_constant=partial(_figure, float),
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    version = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise NewerFormatError(version)
    return fields


def _figure(kind: Callable[[str], T], text: str) -> T:
    if not math.isfinite(float(text)):
        raise ValueError(f"{text[:20]} is no figure")
    return kind(text)


def _typed(fields: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(fields, kind, str_keys=True, dec_hook=_site_id)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _site_id(kind: Callable[[str], SiteId], text: str) -> SiteId:
    if not -(1 << 63) <= (site := kind(text)) < 1 << 63:
        raise ValueError("a site's id has over 63 bits")
    return site


def _plain_number(number: Any) -> object:
    return str(int(number)) if isinstance(number, SiteId) else number.item()  # the others are NumPy's
