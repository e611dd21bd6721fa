"""Expands a folder's lists of ranks, once they are known to be no larger than what they describe."""

import re

from onlinetrace.errors import RunFolderError
from onlinetrace.ranges import parse_ranks
from onlinetrace.store.folder import RunFolder


def checked_ranks(folder: RunFolder, text: str, most: int) -> list[int]:
    """A damaged list such as `0-16000000` would take hundreds of MB."""
    spans = [(int(low), int(high or low)) for low, high in re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", text)]
    count = sum(abs(high - low) + 1 for low, high in spans)
    if count > most or any(max(span) >= folder.report.ranks for span in spans):
        raise RunFolderError(
            f"{folder.path} is damaged: a list of ranks does not fit its region or the job. Copy the folder again."
        )
    return parse_ranks(text)
