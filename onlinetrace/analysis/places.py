"""Where some time is in the code. Sites that have one name count as one place."""

from collections import defaultdict
from collections.abc import Iterable

from onlinetrace.model.findings import NEARLY_ALL, CallShare, Place
from onlinetrace.model.site_names import SiteNames
from onlinetrace.model.texts import SiteId

# The sites around a burst, or None and the site of a call.
Spot = tuple[int | None, int]


def code_of(spot: Spot, sites: SiteNames) -> str | None:
    previous, site = spot
    return sites[site].code if previous is None else sites.burst(previous, site)


def places_of(shares: Iterable[tuple[Spot, float]], sites: SiteNames) -> list[Place]:
    """Largest first, without the code that has no name."""
    by_code = defaultdict[str | None, dict[Spot, float]](lambda: defaultdict(float))
    for spot, share in shares:
        by_code[code_of(spot, sites)][spot] += share
    places = [_place(code, spots) for code, spots in by_code.items() if code]
    return sorted(places, key=lambda place: -place.share)


def main_call(times: Iterable[tuple[int, float]], sites: SiteNames) -> CallShare:
    """The call that has most of these times, which are by site."""
    by_name = defaultdict[tuple[str, str | None], float](float)
    for site, time in times:
        by_name[sites.call(site), sites[site].code] += time
    (call, code), time = max(by_name.items(), key=lambda item: item[1])
    return CallShare(call, code, time / sum(by_name.values()))


def _place(code: str, spots: dict[Spot, float]) -> Place:
    place, (previous, site) = Place(code, sum(spots.values())), max(spots, key=spots.__getitem__)
    if spots[previous, site] >= NEARLY_ALL * place.share:
        place.site, place.previous = SiteId(site), None if previous is None else SiteId(previous)
    return place
