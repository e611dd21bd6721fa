"""The JSON files that describe a run, and the note in its report of what they lack."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from onlinetrace.store import layout
from onlinetrace.store.layout import Json
from onlinetrace.units import format_size

EVERYTHING = "details"  # the part whose words stand for all the others


@dataclass(frozen=True)
class Documents:
    """Nothing changes them in place, since the front-end goes on using its own."""

    report: Json
    detail: Json
    sites: Json

    def files(self) -> dict[str, bytes]:
        named = {layout.REPORT: self.report, layout.DETAIL: self.detail, layout.SITES: self.sites}
        return {name: encoded(value) for name, value in named.items()}

    def with_fields(self, **fields: object) -> "Documents":
        return replace(self, report=self.report | fields)

    def noting(self, left_out: Mapping[str, str], budget: int) -> "Documents":
        """`left_out` has the words for each part, by its name. An earlier note stays."""
        if not left_out:
            return self
        warnings = {each["code"]: each["message"] for each in self.report["warnings"]}
        parts = [left_out[EVERYTHING]] if EVERYTHING in left_out else left_out.values()
        said = f"Left out to fit {format_size(budget)}: {'; '.join(parts)}."
        earlier = warnings.get("left_out", "The verdict and the totals are those of the whole run.")
        warnings["left_out"] = f"{said} {earlier}"
        return self.with_fields(
            left_out=list(dict.fromkeys([*(self.report.get("left_out") or ()), *left_out])),
            warnings=[{"code": code, "message": message} for code, message in warnings.items()],
        )


def encoded(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
