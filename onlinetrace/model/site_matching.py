"""Finds one run's call sites in another run, whose ids may differ.

An id comes from the addresses in a site's stack, so another build has other ids. So has a run without stacks:
an import, or one of the first release, which told sites apart by their two innermost frames.
"""

from collections import defaultdict

from msgspec import UNSET

from onlinetrace.model.site_names import SiteName, SiteNames

# How much of `_signs` must be equal, in each round: the address, then the line and its caller, then the line.
_ROUNDS = (5, 3, 2)


def matching_ids(sites: SiteNames, base: SiteNames) -> dict[int, int]:
    """For each of `sites`, the id that it has in `base`. One that has no match gets an id that `base` lacks.

    If only `base` has no stacks, the sites that it could not have told apart get one id.
    """
    stand_ins = {site: site for site in sites}
    if has_stacks(sites) and not has_stacks(base):
        first: dict[object, int] = {}
        stand_ins = {site: first.setdefault(_two_frames(name) or site, site) for site, name in sites.items()}
        sites = SiteNames({site: innermost(sites[site]) for site in first.values()})
    matches = {site: site for site in sites if site in base}
    for signs in _ROUNDS:
        candidates = _grouped(base, set(matches.values()), signs)
        for key, alike in _grouped(sites, set(matches), signs).items():
            matches.update(zip(alike, candidates[key], strict=False))
    return {site: matches.get(stand_in, stand_in) for site, stand_in in stand_ins.items()}


def has_stacks(sites: SiteNames) -> bool:
    """A thinned run's stacks are empty, but its ids were still made from them."""
    return any(name.stack is not UNSET for name in sites.values())


def innermost(name: SiteName) -> SiteName:
    """The names that the first release gave that site."""
    frame = name.stack[0] if name.stack else name
    is_python = bool(name.stack) and frame.offset is None
    return SiteName(
        call=name.call,
        code=frame.code,
        file=frame.file,
        line=frame.line,
        function=None if is_python else frame.function,
        module=frame.module,
        offset=frame.offset,
        caller=next((outer.code for outer in name.stack[1:]), None) if name.stack else name.caller,
    )


def _two_frames(name: SiteName) -> object:
    """None without a stack. Inlined functions share an address, and Python's frames have only their code."""
    addresses = dict.fromkeys((frame.module, frame.offset or frame.code) for frame in name.stack or ())
    return (name.call, *list(addresses)[:2]) if addresses else None


def _signs(name: SiteName) -> tuple[object, ...]:
    return name.call, name.code, name.caller, name.module, name.offset


def _grouped(sites: SiteNames, matched: set[int], signs: int) -> dict[object, list[int]]:
    """Those still to match, by their first so many signs. Each group is in the order of its addresses."""
    groups: dict[object, list[int]] = defaultdict(list)
    for site in sorted(sites, key=lambda site: sites[site].offset or 0):
        if site not in matched:
            groups[_signs(sites[site])[:signs]].append(site)
    return groups
