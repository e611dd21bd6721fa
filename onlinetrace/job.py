"""What every process of ours knows about the job that it serves."""

import json
import os
import pwd
from pathlib import Path
from typing import Self

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from onlinetrace import config_file
from onlinetrace.config import Config
from onlinetrace.masking import masked

_ACCOUNTS = ("SLURM_JOB_ACCOUNT", "PBS_ACCOUNT", "LSB_PROJECT_NAME")
# By a variable that it sets. The first wins, since each of these may be started by a later one.
_LAUNCHERS = {
    "TORCHELASTIC_RUN_ID": "torchrun",
    "OMPI_COMM_WORLD_SIZE": "open_mpi",
    "I_MPI_HYDRA_UUID": "intel_mpi",
    "MPI_LOCALNRANKS": "hydra",
    "PALS_LOCAL_SIZE": "pals",
    "FLUX_JOB_ID": "flux",
    "SLURM_STEP_NUM_TASKS": "srun",
}


def as_text(name: str | Path) -> str:
    """A name from the system, which need not be Unicode."""
    return os.fsencode(name).decode(errors="replace")


def _user() -> str:
    try:
        return as_text(pwd.getpwuid(os.getuid()).pw_name)
    except KeyError:  # compute nodes and containers need not know their users
        return str(os.getuid())


def _account() -> str | None:
    return next((as_text(os.environ[name]) for name in _ACCOUNTS if os.environ.get(name)), None)


def _launcher() -> str | None:
    return next((name for variable, name in _LAUNCHERS.items() if variable in os.environ), None)


def without_secrets(command: list[str], config: Config) -> tuple[list[str], Config]:
    pairs = masked([f"{key}={value}" for key, value in config.tags.items()], os.environ)
    tags = {key: pair.partition("=")[2] for key, pair in zip(config.tags, pairs, strict=True)}
    return masked(command, os.environ), replace(config, tags=tags)


class Job(Struct, frozen=True, kw_only=True):
    """An agent makes it, in the job's environment. Give it the command and the tags `without_secrets`."""

    key: str  # from the launcher: the same on every host, and different for every job
    size: int  # ranks, as the launcher gave it
    one_host: bool = False  # the launcher says so, and no network is needed
    command: list[str]
    cwd: Path
    scheduler_id: str | None = None
    user: str = field(default_factory=_user)
    account: str | None = field(default_factory=_account)
    launcher: str | None = field(default_factory=_launcher)
    config: Config = field(default_factory=Config)

    def as_json(self) -> str:
        """By the standard library, whose JSON can hold names that are not Unicode."""
        return json.dumps(asdict(self) | {"cwd": str(self.cwd), "config": config_file.shown(self.config)})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Raises ValueError, TypeError, KeyError or InputError if it is none."""
        fields = json.loads(text)
        cwd = Path(fields["cwd"])
        return cls(**fields | {"cwd": cwd, "config": config_file.load(None, fields["config"], cwd)})

    @property
    def parent(self) -> Path:
        """The folder that will hold the run folder."""
        return self.config.output.parent if self.config.output else self.cwd

    @property
    def rendezvous(self) -> Path:
        """The file in which the front-end tells the other hosts where it is."""
        return self.parent / f".onlinetrace-{self.key}"
