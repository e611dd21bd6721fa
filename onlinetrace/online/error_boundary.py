"""Keeps the front-end going when one part of its work fails."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from onlinetrace import notify


class ErrorBoundary:
    """Each kind of failure is said once, logged, and kept as a warning for the report."""

    def __init__(self) -> None:
        self.warnings: dict[str, str] = {}

    @contextmanager
    def __call__(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._note(
                "write_failed", f"Failed while {doing}: {error.strerror}. The run folder may be incomplete."
            )
        except Exception as error:
            self._note(
                "internal", f"Failed while {doing}: {error!r}. This is a bug in onlinetrace; see the log."
            )

    def _note(self, code: str, message: str) -> None:
        notify.log.exception("%s", message)
        if code not in self.warnings:
            self.warnings[code] = message
            notify.say(traceback.format_exc() if os.environ.get("ONLINETRACE_DEBUG") else message)
