"""The errors that users see. Each message names the cause and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Something that the user gave us cannot be used. Commands exit with 2."""


class RunFolderError(InputError):
    """A run folder is missing, damaged, unfinished or from a newer version."""


@contextmanager
def trusting_fields(of: object) -> Iterator[None]:
    """Blames that file or folder for a field that is missing or of the wrong kind."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise RunFolderError(
            f"{of} is damaged: a field is not what onlinetrace wrote ({error!r}). Copy the folder again."
        ) from error
