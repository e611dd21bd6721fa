"""What every process of ours knows about the job that it serves."""

import os
import pwd
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, field_validator

from onlinetrace.config import Config, FileName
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


class Job(BaseModel):
    """An agent makes it, in the job's environment."""

    model_config = ConfigDict(frozen=True)

    key: str  # from the launcher: the same on every host, and different for every job
    size: int  # ranks, as the launcher gave it
    one_host: bool = False  # the launcher says so, and no network is needed
    command: list[str]
    cwd: FileName
    scheduler_id: str | None = None
    user: str = Field(default_factory=_user)
    account: str | None = Field(default_factory=_account)
    launcher: str | None = Field(default_factory=_launcher)
    config: Config = Config()

    @field_validator("command")
    @classmethod
    def _mask_command(cls, command: list[str]) -> list[str]:
        return masked(command, os.environ)

    @field_validator("config")
    @classmethod
    def _mask_tags(cls, config: Config) -> Config:
        pairs = masked([f"{key}={value}" for key, value in config.tags.items()], os.environ)
        tags = {key: pair.partition("=")[2] for key, pair in zip(config.tags, pairs, strict=True)}
        return config.model_copy(update={"tags": tags})

    @property
    def parent(self) -> Path:
        """The folder that will hold the run folder."""
        return self.config.output.parent if self.config.output else self.cwd

    @property
    def rendezvous(self) -> Path:
        """The file in which the front-end tells the other hosts where it is."""
        return self.parent / f".onlinetrace-{self.key}"
