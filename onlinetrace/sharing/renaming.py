"""Gives a finished run's code new names. Only names change: nothing is worked out again."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from onlinetrace.model.endings import StuckRanks
from onlinetrace.model.findings import Loss, Phase, Place
from onlinetrace.model.regions import Manifest
from onlinetrace.model.report import Documents
from onlinetrace.model.rewriting import Rewriter
from onlinetrace.model.site_names import CodeName, SiteName, SiteNames, code_between
from onlinetrace.model.texts import Code, Sentence
from onlinetrace.model.work import Cluster, FunctionName, ParallelRegion
from onlinetrace.report.wording.render import put_in_words

AtSite = TypeVar("AtSite", Place, Phase, StuckRanks)

_ADDRESS = re.compile(r"[^\s(),]+\+0x[0-9a-f]+")  # the name of code that has no other, such as `app+0x1a2b`


class NewNames(NamedTuple):
    """Of the code that has gained."""

    sites: dict[int, SiteName]
    functions: dict[tuple[str, str | None], FunctionName]  # by old name and module
    parallel_regions: dict[tuple[str | None, int | None], CodeName]  # by module and offset


def renamed(documents: Documents, manifest: Manifest, names: NewNames) -> tuple[Documents, Manifest]:
    renaming = _Renaming(documents, names)
    rewrite = Rewriter(
        # Sentences that have their data are written again below. Those of earlier releases can only be patched.
        {Code: renaming.code, Sentence: renaming.addresses},
        {
            **dict.fromkeys([Place, Phase, StuckRanks], renaming.at_site),
            Cluster: renaming.cluster,
            FunctionName: renaming.function,
            ParallelRegion: renaming.parallel_region,
            Loss: renaming.loss,
        },
    )
    report = rewrite(documents.report)
    put_in_words(report)
    return Documents(report, rewrite(documents.detail), renaming.sites), rewrite(manifest)


class _Renaming:
    """A record is renamed by its ids if it has any. A bare name changes only if it can mean just one thing."""

    def __init__(self, documents: Documents, names: NewNames) -> None:
        self._names, self._old_sites = names, documents.sites
        self.sites = SiteNames(documents.sites | names.sites)
        self._places = _unambiguous(self._old_and_new_places(documents))
        self._functions = _unambiguous((old, new.name) for (old, _), new in names.functions.items())
        # Sites in one wrapper share an address and not their new names, but the address itself has a line.
        frames = (frame for site in names.sites.values() for frame in reversed(site.stack or []))
        lines = {f"{frame.module}+{frame.offset or 0:#x}": frame.code for frame in frames if frame.code}
        self._addresses = lines | self._functions | self._places

    def addresses(self, text: str) -> str:
        return _ADDRESS.sub(lambda address: self._addresses.get(address[0], address[0]), text)

    def code(self, code: str) -> str:
        """It may be of the form `A to B`, or `CALL at CODE`."""
        call, at, place = code.rpartition(" at ")
        if place in self._places:
            return call + at + self._places[place]
        old_ends = place.split(" to ", 1)
        ends = [self._places.get(end) or self.addresses(end) for end in old_ends]
        return code if ends == old_ends else f"{call}{at}{code_between(ends[0], ends[-1])}"

    def at_site(self, old: AtSite, new: AtSite) -> AtSite:
        if old.site is None or not old.code:
            return new
        previous = None if isinstance(old, StuckRanks) else old.previous
        pair = old.site if previous is None else previous, old.site
        before, after = self._old_sites.burst(*pair), self.sites.burst(*pair)
        if not before or not after or not old.code.endswith(before):
            return new
        return replace(new, code=old.code.removesuffix(before) + after)

    def cluster(self, old: Cluster, new: Cluster) -> Cluster:
        gained = old.previous in self._names.sites or old.site in self._names.sites
        return replace(new, code=self.sites.burst_and_callers(old.previous, old.site) if gained else old.code)

    def function(self, old: FunctionName, new: FunctionName) -> FunctionName:
        name = self._names.functions.get((old.name, old.module), old)
        return replace(new, name=name.name, file=name.file, line=name.line)

    def parallel_region(self, old: ParallelRegion, _: ParallelRegion) -> ParallelRegion:
        name = self._names.parallel_regions.get((old.module, old.offset), old)
        return replace(old, code=name.code, function=name.function, file=name.file, line=name.line)

    def loss(self, old: Loss, new: Loss) -> Loss:
        place = new.places[0].code if new.place and new.places else new.place
        return replace(new, place=place, function=self._functions.get(old.function or "", old.function))

    def _old_and_new_places(self, documents: Documents) -> Iterator[tuple[str | None, str | None]]:
        pairs = [(site, site) for site in self._old_sites]
        if not documents.detail.other_edges:  # or a pair that is not listed may have the same name
            pairs += [edge.pair for edge in documents.detail.edges]
        for pair in pairs:
            yield self._old_sites.burst(*pair), self.sites.burst(*pair)
        for region in documents.report.openmp.regions if documents.report.openmp else ():
            yield region.code, self.parallel_region(region, region).code


def _unambiguous(old_and_new: Iterable[tuple[str | None, str | None]]) -> dict[str, str]:
    meanings = defaultdict[str, set[str]](set)
    for old, new in old_and_new:
        if old and new:
            meanings[old].add(new)
    return {old: new.pop() for old, new in meanings.items() if len(new) == 1}
