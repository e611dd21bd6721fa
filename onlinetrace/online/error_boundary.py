"""Keeps the front-end going when one part of its work fails."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from onlinetrace import notify
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording.notices import recording
from onlinetrace.report.wording.templates import filled


class ErrorBoundary:
    """Each kind of failure is said once, logged, and kept as a notice for the report."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []

    @contextmanager
    def __call__(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._note("write_failed", doing, str(error.strerror))
        except Exception as error:
            self._note("internal", doing, repr(error))

    def _note(self, code: str, doing: str, error: str) -> None:
        notice = Notice(code, names={"doing": doing}, quoted={"error": error})
        message = filled(str(recording.WORDS[code]), notice)
        notify.log.exception("%s", message)
        if all(known.code != code for known in self.notices):
            self.notices.append(notice)
            notify.say(traceback.format_exc() if os.environ.get("ONLINETRACE_DEBUG") else message)
