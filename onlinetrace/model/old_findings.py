"""What one part of the analysis adds to a report."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Findings:
    """Top-level report fields, and warnings by code. Both replace that part's earlier ones."""

    fields: dict[str, Any] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    announce: list[str] = field(default_factory=list)  # lines to print now on the job's standard error
