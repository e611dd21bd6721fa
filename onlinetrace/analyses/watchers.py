"""Runs every Watcher in one step, so that a failing one costs only its own fields."""

from functools import reduce
from typing import Any

from onlinetrace import notify
from onlinetrace.analyses.context.watcher import Context
from onlinetrace.analyses.custom import Custom
from onlinetrace.analyses.hang.watcher import Hang
from onlinetrace.analyses.host import Host
from onlinetrace.analyses.placement import Placement
from onlinetrace.analyses.watcher import Findings, View, Watcher
from onlinetrace.job import Job

KINDS: dict[str, type[Watcher]] = {"hang": Hang, "placement": Placement, "context": Context, "custom": Custom}


class Watchers:
    def __init__(self, job: Job) -> None:
        self.custom = Custom(job)
        self.findings: dict[str, Findings] = {}
        self._all = {name: self.custom if kind is Custom else kind(job) for name, kind in KINDS.items()}

    def leaf(self, host: Host, params: dict[str, Any]) -> dict[str, Any]:
        self.custom.entries = params["entries"]
        host.now()
        parts = {}
        for name in params["names"]:
            try:
                parts[name] = self._all[name].leaf(host)
            except Exception:
                notify.log.exception("the %s analysis failed on %s", name, host.name)
        return {name: part for name, part in parts.items() if part is not None}

    def root(self, merged: dict[str, Any], view: View) -> None:
        for name, part in merged.items():
            try:
                self.findings[name] = self._all[name].root(part, view)
            except Exception as error:
                notify.log.exception("the %s analysis failed", name)
                self.findings[name] = Findings(
                    warnings={"internal": f"The {name} analysis failed: {error!r}."}
                )
            for line in self.findings[name].announce:
                notify.say(line)


def for_host(host: Host) -> Watchers:
    return Watchers(host.job)


def merge(values: list[dict[str, Any]]) -> dict[str, Any]:
    parts = {name: [value[name] for value in values if name in value] for name in KINDS}
    return {name: reduce(KINDS[name].merge, given) for name, given in parts.items() if given}
