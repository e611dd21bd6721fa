"""The page's sections that the scripts in web/ fill with plots, which they find by the section's key."""

from dataclasses import replace

from onlinetrace.report.sections import Section
from onlinetrace.report.stages import stages
from onlinetrace.store.folder import RunFolder


def timeline(folder: RunFolder) -> Section | None:
    return Section("Timeline") if folder.report.regions else None


def over_time(folder: RunFolder) -> Section | None:
    text = stages(folder)
    return replace(text or Section(""), title="The run over time") if folder.detail.windows else text


def load(folder: RunFolder) -> Section | None:
    return Section("Load") if folder.detail.windows and folder.report.ranks > 1 else None


def scatter(folder: RunFolder) -> Section | None:
    has_bursts = folder.report.clusters and folder.detail.windows
    return Section("Bursts, snapshot by snapshot") if has_bursts else None


def traffic(folder: RunFolder) -> Section | None:
    sent = folder.detail.traffic
    return Section("Who sends to whom") if sent and any(map(any, sent.bytes)) else None
