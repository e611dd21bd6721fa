"""Adds efficiency, phases, waiting, the critical path, the verdict and a prediction to the report."""

import contextlib
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING

from onlinetrace.answers import device_totals, fields, regions
from onlinetrace.answers.phases import phase_fields
from onlinetrace.answers.places import Places
from onlinetrace.answers.regions import Replayed, Standing
from onlinetrace.answers.samples import Sample, samples
from onlinetrace.answers.signature import Signature
from onlinetrace.errors import RunFolderError
from onlinetrace.model.old_findings import Findings
from onlinetrace.notify import log
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

if TYPE_CHECKING:
    from onlinetrace.answers.devices import DeviceRun

_PHASES_STALE = 1.1  # phases are counted again when the run has grown by this factor, and at its end
# An iteration of a large job is too much to replay beside it. The last report spends a second or so on each of a few.
_LAST_REPLAYS, _LAST_PATIENCE = 2, 4
_LAST_READINGS = 4  # regions whose phases it times in full


class Answers:
    """The front-end makes one, and updates it before each report."""

    def __init__(self, signature: Path | None = None) -> None:
        self._signature = Signature(signature) if signature else None
        self._replayed: dict[Hashable, Replayed | None] = {}
        self._paths: dict[Hashable, Json] = {}
        self._phases: Json = {"phases": [], "phase_model": None}
        self._phases_at = 0.0
        self._devices: DeviceRun | None = None

    def is_behind(self, report: Json) -> bool:
        """Whether a thorough update would replay a region or count the phases."""
        stale = report["elapsed"] >= _PHASES_STALE * self._phases_at
        return stale or bool(samples(report).keys() - self._replayed.keys())

    def update(self, folder: RunFolder, final: bool, thorough: bool = True) -> Findings:
        """Also sets `efficiency` on the stages and regions, `breakdown` on the stages and `replay` on the regions.

        Unless `thorough`, it works from the totals and earlier replays, and so needs no SciPy.
        """
        report, places = folder.report, Places(folder.sites)
        wanted = samples(report)
        changed = wanted.keys() != self._replayed.keys()
        self._replayed = {
            key: self._replayed[key] if key in self._replayed else _replay(folder, sample)
            for key, sample in wanted.items()
            if thorough or key in self._replayed
        }
        if final and report["state"] == "finished":
            self._look_closer(folder, wanted)
        self._paths = {
            key: self._paths.get(key) or fields.critical_path(wanted[key].region["id"], found.study, places)
            for key, found in self._replayed.items()
            if found
        }
        standing, skipped = [], set()
        for key, (region, behaviour, _, weight) in wanted.items():
            found = self._replayed.get(key)
            region["efficiency"] = found and fields.region_efficiency(found)
            region["replay"] = found and fields.replay_check(found)
            if weight and found:
                standing.append(Standing(region | {"behaviour": behaviour}, found, weight))
            elif weight and key in self._replayed:
                skipped.add(region["id"])
        showing = [[each for each in standing if _shows(each.region, stage)] for stage in report["stages"]]
        for stage, figures in zip(report["stages"], fields.of_stages(folder, showing, places), strict=True):
            stage |= figures
        if thorough and (final or changed or self.is_behind(report)):
            self._phases, self._phases_at = phase_fields(folder, standing, places), report["elapsed"]

        findings = self._signature.update(folder, final) if self._signature else Findings({"predicted": None})
        findings.fields |= fields.whole_run(folder, standing, places) | self._phases
        findings.fields["critical_path"] = list(self._paths.values())
        findings.warnings |= regions.warnings_of(standing)
        if device_totals.has_devices(report):
            findings.fields |= self._of_devices(folder, findings.fields, thorough and (final or changed))
        if skipped:
            findings.warnings["not_replayed"] = (
                f"The losses lack what region {', '.join(map(str, sorted(skipped)))} shows, as it could not "
                "be replayed quickly while the job ran. `onlinetrace predict` replays every region in full."
            )
        return findings

    def _of_devices(self, folder: RunFolder, known: Json, again: bool) -> Json:
        report = folder.report
        found = {"efficiency": known["efficiency"] | {"device": device_totals.efficiency(report)}}
        if not again and not self._devices:
            return found
        from onlinetrace.answers import devices  # it needs SciPy

        run = self._devices = (
            self._devices if self._devices and not again else devices.DeviceRun(folder, quickly=True)
        )
        checks = {each.region: devices.replay_check(each) for each in run.regions}
        for region in report["regions"]:
            unpaired = {"unpaired": (region["replay"] or {}).get("unpaired")}  # of the hosts' calls
            region["replay"] = checks[region["id"]] | unpaired if region["id"] in checks else None
        if not report.get("hang") and not report.get("ending"):
            found["verdict"] = run.verdict(folder, known["verdict"]["losses"])
        return found | {
            "critical_path": [devices.critical_path(each, each.unchanged) for each in run.regions]
        }

    def _look_closer(self, folder: RunFolder, wanted: dict[Hashable, Sample]) -> None:
        heaviest = sorted((key for key in wanted if wanted[key].weight), key=lambda key: -wanted[key].weight)
        for key in [key for key in heaviest if not self._replayed[key]][:_LAST_REPLAYS]:
            self._replayed[key] = _replay(folder, wanted[key], _LAST_PATIENCE)
        for key in heaviest[:_LAST_READINGS]:
            if (found := self._replayed[key]) and wanted[key].region["kind"] == "representative":
                with contextlib.suppress(RunFolderError):  # the slice will do
                    self._replayed[key] = regions.with_all_steps(folder, wanted[key].region, found)


def _replay(folder: RunFolder, sample: Sample, patience: int = 1) -> Replayed | None:
    try:
        return regions.replay_slice(folder, sample.region, sample.around, patience)
    except RunFolderError as error:  # a shared file system may show another host's files late
        log.warning("region %s was not replayed: %s", sample.region["id"], error)
        return None


def _shows(region: Json, stage: Json) -> bool:
    if region["behaviour"] is None:
        return bool(region["start"] < stage["end"] and stage["start"] < region["end"])
    return bool(region["behaviour"] == stage["behaviour"])
