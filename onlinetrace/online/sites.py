"""The names of the ranks' call sites."""

from collections.abc import Iterable

from onlinetrace.files import mapped_path
from onlinetrace.model.records import Site, StackFrame
from onlinetrace.online.overhead import Overhead
from onlinetrace.online.status import MAPPED_FILES, SITES
from onlinetrace.online.transport import Transport
from onlinetrace.store.layout import Json
from onlinetrace.symbols.names import Namer

_UNKNOWN_SITE = dict.fromkeys(("call", "code", "file", "line", "function", "module", "offset", "caller"))


class Sites:
    """Asks the hosts where a site is when it is first needed, and names it. A file brings its own `entries`."""

    def __init__(self, tree: Transport, overhead: Overhead, entries: dict[str, Json] | None = None) -> None:
        self.entries = {} if entries is None else entries
        self._tree, self._overhead = tree, overhead
        self.namer = Namer(lambda paths: tree.ask(MAPPED_FILES, paths).value or {})

    def learn(self, ids: Iterable[int]) -> bool:
        """Whether all of them are known now."""
        unknown = [site for site in ids if str(site) not in self.entries]
        if not unknown:
            return True
        sites = [
            Site(id_, call, tuple(StackFrame(mapped_path(path), *frame) for path, *frame in stack), *rest)
            for id_, call, stack, *rest in (self._tree.ask(SITES, unknown).value or {}).values()
        ]
        with self._overhead.meter("names"):
            names = self.namer.name(sites)
        self.entries |= {
            str(site.id): {"call": site.call, **names[site.id], "inner_site": str(site.inner_id or site.id)}
            for site in sites
        }
        return len(sites) == len(unknown)

    def __call__(self, site: int) -> Json:
        self.learn([int(site)])
        return self.entries.get(str(site), _UNKNOWN_SITE)

    def between(self, previous: int, site: int) -> list[str]:
        """The code of a burst, as `solve.f90:120-188` where it can be, and then any helper's callers."""
        start, end = self(previous), self(site)
        names = [_span(start["code"], end["code"])]
        # Every call has a caller. It tells where the burst is only if both ends are in helpers.
        if start["caller"] != end["caller"] and start["caller"] and end["caller"]:
            names.append(_span(start["caller"], end["caller"]))
        return [name for name in names if name]


def _span(start: str | None, end: str | None) -> str | None:
    if not start or not end or start == end:
        return start or end
    (file, _, first), (other, _, last) = start.rpartition(":"), end.rpartition(":")
    return (
        f"{file}:{first}-{last}"
        if file == other and first.isdigit() and last.isdigit() and int(first) < int(last)
        else f"{start} to {end}"
    )
