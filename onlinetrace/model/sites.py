"""Entries of sites.json, for matching them with those of a run that has no stacks."""

from collections.abc import Mapping
from typing import Any

Sites = Mapping[str, dict[str, Any]]


def has_stacks(sites: Sites) -> bool:
    return any("stack" in entry for entry in sites.values())


def innermost(site: str, entry: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The id and the entry that the site has where it is known by its two innermost frames alone."""
    stack: list[dict[str, Any]] = [*entry.get("stack", ()), {}, {}]
    own, caller = stack[:2]
    if not own:
        return site, {name: value for name, value in entry.items() if name not in ("stack", "inner_site")}
    fields = {name: value for name, value in own.items() if name != "own"}
    function = None if own["offset"] is None else own["function"]  # Python's had no name
    return entry["inner_site"], {
        "call": entry["call"],
        **fields,
        "function": function,
        "caller": caller.get("code"),
    }
