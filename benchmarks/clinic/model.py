"""What a case consists of."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Job:
    """One way to run an application, in a folder of its own. The tracer goes between `launcher` and `command`.

    $PROGRAMS, $WORKLOADS, $PYTHON and $OPENBLAS may occur in `prepare`, `command` and `environment`.
    """

    command: str
    prepare: str = ""  # a shell script, which is run once and is not timed
    launcher: str = "mpirun -n 2"
    environment: Mapping[str, str] = field(default_factory=dict)
    neighbour: bool = False  # whether a busy process that is not the job's runs on the first core

    def given(self, arguments: str) -> "Job":
        return replace(self, command=f"{self.command} {arguments}")

    def under(self, **variables: str) -> "Job":
        return replace(self, environment={**self.environment, **variables})

    def launched(self, launcher: str) -> "Job":
        return replace(self, launcher=launcher)


@dataclass(frozen=True)
class Pair:
    """A fault and its fix. The kind and the places follow from how it was made, never from a report."""

    name: str
    kind: str
    places: tuple[str, ...]  # the advice must have one of these words; if there are none, the kind is enough
    faulty: Job
    fixed: Job
