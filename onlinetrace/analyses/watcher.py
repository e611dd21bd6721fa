"""The interface of the built-in analyses that run once a window and add fields to the report."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from onlinetrace.job import Job

if TYPE_CHECKING:
    from onlinetrace.analyses.host import Host


@dataclass(frozen=True)
class View:
    """What the front-end knows when a window closes."""

    elapsed: float  # seconds since rank 0 initialised MPI
    zero: int  # that moment, in nanoseconds on the front-end's clock
    complete: bool  # every rank is accounted for
    site: Callable[[int], dict[str, Any]]  # a site's entry in sites.json


@dataclass
class Findings:
    """Top-level report fields, and warnings by code. Both replace this watcher's earlier ones."""

    fields: dict[str, Any] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    announce: list[str] = field(default_factory=list)  # lines to print now on the job's standard error


class Watcher(ABC):
    """Every agent, relay and front-end makes one instance and keeps it. Values travel as msgpack and NumPy."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def leaf(self, host: "Host") -> Any:
        """One host's part."""

    @staticmethod
    @abstractmethod
    def merge(first: Any, second: Any) -> Any:
        """Two parts as one, of bounded size."""

    @abstractmethod
    def root(self, merged: Any, view: View) -> Findings:
        """What all parts together mean."""
