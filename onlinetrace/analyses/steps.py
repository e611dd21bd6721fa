"""Every step that the front-end can ask of the hosts, with its leaf and its merge."""

from collections.abc import Callable
from typing import Any

from onlinetrace.analyses import load_leaf, pace, status, watchers, window_leaf
from onlinetrace.analyses.host import Host
from onlinetrace.analyses.regions import leaf as region_leaf

_MERGES: dict[str, Any] = (
    status.MERGES
    | load_leaf.MERGES
    | window_leaf.MERGES
    | pace.MERGES
    | region_leaf.MERGES
    | {"watch": watchers.merge}
)
_FUNCTIONS: dict[str, Callable[[Host, Any], Any]] = {
    "status": status.status,
    "sites": status.sites,
    "period": pace.period,
    "pace": pace.pace,
}


def leaf(host: Host, step: str, params: Any) -> Any:
    if step in _FUNCTIONS:
        return _FUNCTIONS[step](host, params)
    if step in load_leaf.MERGES:
        return host.part(load_leaf.LoadLeaf).load(params)
    if step in window_leaf.MERGES:
        return getattr(host.part(window_leaf.WindowLeaf), step)(params)
    if step in region_leaf.MERGES:
        return host.part(region_leaf.RegionLeaf).answer(step, params)
    return host.part(watchers.for_host).leaf(host, params)


def merge(step: str, values: list[Any]) -> Any:
    return _MERGES[step](values)
