"""Carries what an agent or relay logs to the front-end, which alone has a log file."""

import logging
import socket

MOST_ERRORS = 8  # in one reply, however many hosts lie behind it
_MOST_CHARACTERS = 4000  # at each end of one: a traceback's cause is at its end


class Outbox(logging.Handler):
    """Keeps this process's warnings and errors for its next reply."""

    def __init__(self, role: str) -> None:
        super().__init__(logging.WARNING)
        self._sender = f"the {role} on {socket.gethostname()}"
        self._errors: list[str] = []
        logging.getLogger().addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        if len(text) > 2 * _MOST_CHARACTERS:
            text = f"{text[:_MOST_CHARACTERS]}\n...\n{text[-_MOST_CHARACTERS:]}"
        self._errors = bounded([*self._errors, f"{self._sender}: {text}"])

    def take(self) -> list[str]:
        errors, self._errors = self._errors, []
        return errors

    def close(self) -> None:
        logging.getLogger().removeHandler(self)
        super().close()


def bounded(errors: list[str]) -> list[str]:
    """One of each error, from the first host that had it, so that a common one hides no other."""
    by_text = {error.partition(": ")[2]: error for error in reversed(errors)}
    return [error for error in dict.fromkeys(errors) if error in by_text.values()][:MOST_ERRORS]
