"""TRANSITION: this file goes."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import msgspec

from onlinetrace.model.notices import ReportWarning
from onlinetrace.model.report import Documents
from onlinetrace.store import format1

Json = dict[str, Any]


class Report(Documents):
    """TRANSITION: a feature that is converted takes `Documents`, and sets its typed fields."""

    @property
    def fields(self) -> Any:
        return format1.plain(self.report)

    def add(self, **fields: Any) -> None:
        if "exit_status" in fields:
            self.report.job.exit_status = fields.pop("exit_status")
        _set(self.report, fields)

    def add_detail(self, **fields: Any) -> None:
        _set(self.detail, fields)

    def add_to_each(self, field: str, name: str, values: Iterable[Any]) -> None:
        for entry, value in zip(getattr(self.report, field), values, strict=True):
            _set(entry, {name: value})

    def warn(self, warnings: Mapping[str, str]) -> None:
        for code, message in warnings.items():
            if known := self.report.warning(code):
                known.message += f" {message}"
            else:
                self.report.warnings.append(ReportWarning(code, message))


_types = cache(lambda kind: {field.name: field.type for field in msgspec.structs.fields(kind)})


def _set(record: Any, fields: Json) -> None:
    for name, value in fields.items():
        setattr(record, name, format1._typed(format1.plain(value), _types(record.__class__)[name]))
