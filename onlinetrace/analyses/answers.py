"""Adds efficiency, phases, waiting, the critical path, the verdict and a prediction to the report."""

from onlinetrace.analyses import answers_fields as fields
from onlinetrace.analyses import answers_regions as regions
from onlinetrace.analyses.answers_phases import phase_fields
from onlinetrace.analyses.answers_places import Places
from onlinetrace.analyses.answers_regions import Replayed, Standing
from onlinetrace.analyses.answers_signature import Signature
from onlinetrace.analyses.answers_verdict import verdict
from onlinetrace.analyses.watcher import Findings
from onlinetrace.errors import RunFolderError
from onlinetrace.job import Job
from onlinetrace.notify import log
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_PHASES_STALE = 1.1  # phases are counted again when the run has grown by this factor, and at its end

_Key = tuple[int, float, float]


class Answers:
    """The front-end makes one, and updates it before each report."""

    def __init__(self, job: Job) -> None:
        self._signature = Signature(job.config.signature) if job.config.signature else None
        self._replayed: dict[_Key, Replayed | None] = {}
        self._paths: dict[_Key, Json] = {}
        self._phases: Json = {}
        self._phases_at = 0.0

    def update(self, folder: RunFolder, final: bool) -> Findings:
        """Also sets `efficiency` on each of the report's stages and regions, and `replay` on each region."""
        report, places = folder.report, Places(folder.sites)
        kept = {(region["id"], region["start"], region["end"]): region for region in report["regions"]}
        stale = (
            final
            or kept.keys() != self._replayed.keys()
            or report["elapsed"] >= _PHASES_STALE * self._phases_at
        )
        self._replayed = {
            key: self._replayed[key] if key in self._replayed else _replay_slice(folder, region)
            for key, region in kept.items()
        }
        self._paths = {
            key: self._paths.get(key) or fields.critical_path(key[0], found.study, places)
            for key, found in self._replayed.items()
            if found
        }
        for key, region in kept.items():
            found = self._replayed[key]
            region["efficiency"] = found and fields.region_efficiency(found)
            region["replay"] = found and fields.replay_check(found)

        weights = regions.weights(report)
        standing = [
            Standing(kept[key], found, weights[key[0]])
            for key, found in self._replayed.items()
            if found and key[0] in weights
        ]
        for stage in report["stages"]:
            own = [each for each in standing if _shows(each.region, stage)]
            stage["efficiency"] = fields.efficiency(stage.get("load"), regions.transfer(own))

        if stale:
            self._phases, self._phases_at = phase_fields(folder, standing, places), report["elapsed"]

        covered = sum(weights.values())
        if standing and covered < 1:
            standing = regions.extended(
                standing, (1 - regions.unseen(folder, standing, 1 - covered)[0]) / covered
            )

        findings = self._signature.update(folder, final) if self._signature else Findings({"predicted": None})
        findings.fields |= whole_run(folder, standing, places) | self._phases
        findings.fields["critical_path"] = list(self._paths.values())
        findings.warnings |= _warnings(weights, standing)
        return findings


def whole_run(folder: RunFolder, standing: list[Standing], places: Places) -> Json:
    """The fields `efficiency`, `waiting` and `verdict`."""
    load = folder.report.get("load")
    efficiency = fields.efficiency(load, regions.transfer(standing))
    waits = fields.all_waits(standing)
    return {
        "efficiency": efficiency,
        "waiting": fields.waiting(waits, places),
        "verdict": verdict(efficiency, load, standing, waits, places),
    }


def _replay_slice(folder: RunFolder, region: Json) -> Replayed | None:
    try:
        return regions.replay_slice(folder, region)
    except RunFolderError as error:  # a shared file system may show another host's files late
        log.warning("region %s was not replayed: %s", region["id"], error)
        return None


def _shows(region: Json, stage: Json) -> bool:
    if region["behaviour"] is None:
        return bool(region["start"] < stage["end"] and stage["start"] < region["end"])
    return bool(region["behaviour"] == stage["behaviour"])


def _warnings(weights: dict[int, float], standing: list[Standing]) -> dict[str, str]:
    skipped = sorted(set(weights) - {each.region["id"] for each in standing})
    if not skipped:
        return regions.doubts(standing)
    return regions.doubts(standing) | {
        "not_replayed": f"The losses in region {', '.join(map(str, skipped))} are left out, as it "
        "could not be replayed quickly while the job ran. `onlinetrace predict` replays every region in full."
    }
