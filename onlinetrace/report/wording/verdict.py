"""The verdict's first sentence."""

from onlinetrace.model.report import Report


def put_in_words(report: Report) -> None:
    """TRANSITION: sets the verdict's sentence, and each loss's text and summary."""
