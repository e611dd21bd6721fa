"""Writes every sentence of a report from the data beside it.

A sentence without such data stays as it is. Those are from earlier releases, which kept only the words.
"""

from onlinetrace.model.report import Report
from onlinetrace.report.wording import endings, verdict
from onlinetrace.report.wording.templates import in_words


def put_in_words(report: Report) -> None:
    endings.put_in_words(report)
    for warning in report.warnings:
        if warning.notices:
            warning.message = " ".join(in_words(notice, report) for notice in warning.notices)
    for stage in report.stages:
        if stage.differences:
            stage.change = [in_words(difference, report) for difference in stage.differences]
    verdict.put_in_words(report)
