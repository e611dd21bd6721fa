"""The fields of JSON documents, as `{path: types}`: for example `{"regions[].error": "null|number"}`."""

from collections import defaultdict

# Objects whose keys are data, such as the names of calls. Their entries have the path `calls.*`.
_KEYED = {
    "sites.json",
    "manifest.json.chunks",
    "report.json.calls",
    "report.json.clusters[].counters",
    "detail.json.windows[].calls",
    "detail.json.windows[].host_load",
}
_TYPES = {dict: "object", list: "list", str: "text", bool: "boolean", int: "integer", float: "number"}


def _walk(path, value):
    yield path, "null" if value is None else _TYPES[type(value)]
    if isinstance(value, list):
        for item in value:
            yield from _walk(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(f"{path}.{'*' if path in _KEYED else key}", item)


def fields_of(documents):
    """`documents` are pairs of a name, with which the paths start, and a value."""
    found = defaultdict(set)
    for name, document in documents:
        for path, kind in _walk(name, document):
            found[path].add(kind)
    return {path: "|".join(sorted(found[path])) for path in sorted(found)}


def broken(released, found, by_chance=()):
    """The released fields that are gone, have another type or have lost their value, with what was found.

    Paths in `by_chance` may be null or empty, as the machine decides. What they do hold is checked.
    """
    faults = {}
    for path, types in released.items():
        parent = path.removesuffix("[]") if path.endswith("[]") else path.rpartition(".")[0]
        excused = path.startswith(tuple(by_chance))
        if path not in found:
            if not excused or (not path.endswith(("[]", "*")) and "object" in found.get(parent, "")):
                faults[path] = "missing"
            continue
        before, after = set(types.split("|")) - {"null"}, set(found[path].split("|")) - {"null"}
        # JSON has one kind of number, so a whole one may stand where a fraction did, but not the reverse.
        allowed = before | ({"integer"} if "number" in before else set())
        if before and (not after <= allowed or not (after or excused)):
            faults[path] = f"{found[path]}, and was {types}"
    return faults
