"""What every process of ours knows about the job that it serves."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from onlinetrace.config import Config


class Job(BaseModel):
    model_config = ConfigDict(frozen=True)

    key: str  # from the launcher: the same on every host, and different for every job
    size: int  # ranks, as the launcher gave it
    one_host: bool = False  # the launcher says so, and no network is needed
    command: list[str]
    cwd: Path
    scheduler_id: str | None = None
    config: Config = Config()

    @property
    def parent(self) -> Path:
        """The folder that will hold the run folder."""
        return self.config.output.parent if self.config.output else self.cwd

    @property
    def rendezvous(self) -> Path:
        """The file in which the front-end tells the other hosts where it is."""
        return self.parent / f".onlinetrace-{self.key}"
