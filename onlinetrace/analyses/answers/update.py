"""Adds efficiency, phases, waiting, the critical path, the verdict and a prediction to the report."""

import contextlib
from collections.abc import Hashable

from onlinetrace.analyses.answers import fields, regions
from onlinetrace.analyses.answers.phases import phase_fields
from onlinetrace.analyses.answers.places import Places
from onlinetrace.analyses.answers.regions import Replayed, Standing
from onlinetrace.analyses.answers.samples import Sample, samples
from onlinetrace.analyses.answers.signature import Signature
from onlinetrace.analyses.answers.verdict import whole_run
from onlinetrace.analyses.watcher import Findings
from onlinetrace.errors import RunFolderError
from onlinetrace.job import Job
from onlinetrace.notify import log
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_PHASES_STALE = 1.1  # phases are counted again when the run has grown by this factor, and at its end
# An iteration of a large job is too much to replay beside it. The last report spends a second or so on each of a few.
_LAST_REPLAYS, _LAST_PATIENCE = 2, 4
_LAST_READINGS = 4  # regions whose phases it times in full


class Answers:
    """The front-end makes one, and updates it before each report."""

    def __init__(self, job: Job) -> None:
        self._signature = Signature(job.config.signature) if job.config.signature else None
        self._replayed: dict[Hashable, Replayed | None] = {}
        self._paths: dict[Hashable, Json] = {}
        self._phases: Json = {}
        self._phases_at = 0.0

    def update(self, folder: RunFolder, final: bool) -> Findings:
        """Also sets `efficiency` on each of the report's stages and regions, and `replay` on each region."""
        report, places = folder.report, Places(folder.sites)
        wanted = samples(report)
        changed = wanted.keys() != self._replayed.keys()
        self._replayed = {
            key: self._replayed[key] if key in self._replayed else _replay(folder, sample)
            for key, sample in wanted.items()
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
            found = self._replayed[key]
            region["efficiency"] = found and fields.region_efficiency(found)
            region["replay"] = found and fields.replay_check(found)
            if weight and found:
                standing.append(Standing(region | {"behaviour": behaviour}, found, weight))
            elif weight:
                skipped.add(region["id"])
        for stage in report["stages"]:
            own = [each for each in standing if _shows(each.region, stage)]
            stage["efficiency"] = fields.efficiency(stage.get("load"), regions.transfer(own))
        if final or changed or report["elapsed"] >= _PHASES_STALE * self._phases_at:
            self._phases, self._phases_at = phase_fields(folder, standing, places), report["elapsed"]

        covered = sum(sample.weight for sample in wanted.values())
        if standing and covered < 1:
            unseen, _ = regions.unseen(folder, standing, 1 - covered)
            standing = regions.extended(standing, (1 - unseen) / covered)
        findings = self._signature.update(folder, final) if self._signature else Findings({"predicted": None})
        findings.fields |= whole_run(report, standing, places) | self._phases
        findings.fields["critical_path"] = list(self._paths.values())
        findings.warnings |= regions.doubts(standing)
        if skipped:
            findings.warnings["not_replayed"] = (
                f"The losses in region {', '.join(map(str, sorted(skipped)))} are left out, as it could not "
                "be replayed quickly while the job ran. `onlinetrace predict` replays every region in full."
            )
        return findings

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
