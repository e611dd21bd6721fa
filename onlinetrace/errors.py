"""The errors that users see. Each message names the cause and the fix."""


class InputError(Exception):
    """Something that the user gave us cannot be used. Commands exit with 2."""


class RunFolderError(InputError):
    """A run folder is missing, damaged, unfinished or from a newer version."""
