"""Keeps a run's findings up to date, and replays each region for that only once."""

import contextlib
from collections.abc import Hashable

from onlinetrace.analysis import efficiency, paths
from onlinetrace.analysis.analyse import analyse
from onlinetrace.analysis.phases import find_phases
from onlinetrace.analysis.replays import DeviceReplays, Replayed, Standing
from onlinetrace.answers import regions
from onlinetrace.answers.devices import device_replays
from onlinetrace.answers.slices import RegionStretch, stretches
from onlinetrace.errors import RunFolderError
from onlinetrace.model.findings import CriticalPath, Findings, Phase, PhaseModel, RegionFindings
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.notify import log
from onlinetrace.ranges import format_ranks
from onlinetrace.store.folder import RunFolder

_PHASES_STALE = 1.1  # phases are counted again when the run has grown by this factor, and at its end
# An iteration of a large job is too much to replay beside it. The last report spends a second or so on each of a few.
_LAST_REPLAYS, _LAST_PATIENCE = 2, 4
_LAST_READINGS = 4  # regions whose phases it times in full


class Answers:
    """The front-end makes one, and updates it before each report."""

    def __init__(self) -> None:
        self._replayed: dict[Hashable, Replayed | None] = {}
        self._paths: dict[Hashable, CriticalPath] = {}
        self._phases: tuple[list[Phase], PhaseModel | None] = [], None
        self._phases_at = 0.0
        self._devices: DeviceReplays | None = None

    def is_behind(self, measured: Measured) -> bool:
        """Whether a thorough update would replay a region or count the phases."""
        stale = measured.elapsed >= _PHASES_STALE * self._phases_at
        return stale or bool(stretches(measured).keys() - self._replayed.keys())

    def update(self, folder: RunFolder, final: bool, thorough: bool = True) -> tuple[Findings, list[Notice]]:
        """Unless `thorough`, it works from the totals and earlier replays."""
        run, wanted = folder.documents, stretches(folder.report)
        is_news = thorough and (final or wanted.keys() != self._replayed.keys())
        self._replayed = {
            key: self._replayed[key] if key in self._replayed else _replay(folder, stretch)
            for key, stretch in wanted.items()
            if thorough or key in self._replayed
        }
        if final and run.report.state == "finished" and not run.report.source:
            self._look_closer(folder, wanted)
        replayed = {key: replay for key, replay in self._replayed.items() if replay}
        standing = [
            Standing(
                stretch.region, replayed[key], stretch.weight, stretch.behaviour, stretch.only_for_stages
            )
            for key, stretch in wanted.items()
            if stretch.weight and key in replayed
        ]
        of_run = [region for region in standing if not region.only_for_stages]
        if is_news or (thorough and self.is_behind(run.report)):
            self._phases, self._phases_at = find_phases(run, of_run), run.report.elapsed
        if is_news and run.report.device_totals:
            self._devices = device_replays(folder, quickly=True)

        findings = analyse(run, standing, self._devices if run.report.device_totals else None)
        findings.phases, findings.phase_model = self._phases
        self._paths = {
            key: self._paths.get(key) or paths.of_calls(wanted[key].region.id, replay.study, run.sites)
            for key, replay in replayed.items()
            if not wanted[key].only_for_stages
        }
        self._add_regions(findings, {wanted[key].region.id: replay for key, replay in replayed.items()})
        notices = regions.unpaired_notices(of_run)
        skipped = {
            stretch.region.id
            for key, stretch in wanted.items()
            if stretch.weight
            and not stretch.only_for_stages
            and key in self._replayed
            and key not in replayed
        }
        if skipped:
            notices.append(Notice("not_replayed", names={"regions": format_ranks(skipped)}))
        return findings, notices

    def _add_regions(self, findings: Findings, replayed: dict[int, Replayed]) -> None:
        """With devices, the replay of the spans gives the critical paths and the checks."""
        listed = {
            region: RegionFindings(region, efficiency.of_region(replay), paths.check_of_calls(replay))
            for region, replay in replayed.items()
        }
        findings.critical_path = list(self._paths.values())
        if self._devices:
            findings.critical_path = [
                paths.of_spans(region, region.unchanged) for region in self._devices.regions
            ]
            for figures in listed.values():
                figures.replay = None
            for region in self._devices.regions:
                unpaired = replayed[region.id].unpaired if region.id in replayed else None
                listed.setdefault(region.id, RegionFindings(region.id)).replay = paths.check_of_spans(
                    region, unpaired
                )
        findings.regions = list(listed.values())

    def _look_closer(self, folder: RunFolder, wanted: dict[Hashable, RegionStretch]) -> None:
        heaviest = sorted((key for key in wanted if wanted[key].weight), key=lambda key: -wanted[key].weight)
        for key in [key for key in heaviest if not self._replayed[key]][:_LAST_REPLAYS]:
            self._replayed[key] = _replay(folder, wanted[key], _LAST_PATIENCE)
        for key in heaviest[:_LAST_READINGS]:
            if (replay := self._replayed[key]) and wanted[key].region.kind == "representative":
                with contextlib.suppress(RunFolderError):  # the slice will do
                    self._replayed[key] = regions.with_all_steps(folder, wanted[key].region, replay)


def _replay(folder: RunFolder, stretch: RegionStretch, patience: int = 1) -> Replayed | None:
    try:
        if folder.report.source:
            return regions.replay_stretch(folder, stretch.region, stretch.start, stretch.end)
        return regions.replay_slice(folder, stretch.region, (stretch.start + stretch.end) / 2, patience)
    except RunFolderError as error:  # a shared file system may show another host's files late
        log.warning("region %s was not replayed: %s", stretch.region.id, error)
        return None
