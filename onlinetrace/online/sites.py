"""The names of the ranks' call sites."""

from collections.abc import Iterable
from os.path import basename

from msgspec.structs import replace

from onlinetrace.arrays import text_key
from onlinetrace.files import mapped_path
from onlinetrace.model.records import Site, StackFrame
from onlinetrace.model.site_names import SiteName, SiteNames
from onlinetrace.model.texts import SiteId
from onlinetrace.online.overhead import Overhead
from onlinetrace.online.status import MAPPED_FILES, SITES
from onlinetrace.online.transport import Transport
from onlinetrace.symbols.names import Namer


def inner_site(site: Site) -> SiteId:
    """An id from the call and its two innermost frames alone, wherever their files are installed."""
    frames = [(basename(frame.module), frame.offset) for frame in site.stack[:2]]
    return SiteId(text_key(repr((site.call, frames))))


class Sites:
    """Asks the hosts where a site is when it is first needed, and names it. A file brings its own `entries`."""

    def __init__(self, tree: Transport, overhead: Overhead, entries: SiteNames | None = None) -> None:
        self.entries = SiteNames() if entries is None else entries
        self._tree, self._overhead = tree, overhead
        self.namer = Namer(lambda paths: tree.ask(MAPPED_FILES, paths).value or {})

    def learn(self, ids: Iterable[int]) -> bool:
        """Whether all of them are known now."""
        unknown = [site for site in ids if site not in self.entries]
        if not unknown:
            return True
        sites = [
            Site(id_, call, tuple(StackFrame(mapped_path(path), *frame) for path, *frame in stack), *rest)
            for id_, call, stack, *rest in (self._tree.ask(SITES, unknown).value or {}).values()
        ]
        with self._overhead.meter("names"):
            names = self.namer.name(sites)
        for site in sites:
            self.entries[site.id] = replace(names[site.id], inner_site=inner_site(site))
        return len(sites) == len(unknown)

    def __call__(self, site: int) -> SiteName:
        self.learn([int(site)])
        return self.entries[site]

    def burst_code(self, previous: int, site: int) -> str | None:
        return next(iter(self.between(previous, site)), None)

    def call_code(self, site: int) -> str | None:
        """As in `MPI_Wait at halo.c:12`, with as much of that as is known."""
        name = self(site)
        return " at ".join(filter(None, [name.call, name.code])) or None

    def between(self, previous: int, site: int) -> list[str]:
        """The code of a burst, and then any helper's callers."""
        self.learn({int(previous), int(site)})
        return self.entries.burst_and_callers(previous, site)
