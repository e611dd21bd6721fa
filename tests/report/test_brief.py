"""The report on one screen."""

import shlex

from onlinetrace.model.notices import ReportWarning
from onlinetrace.model.work import Function, Recurring, Sampling
from onlinetrace.report import summary, terminal
from onlinetrace.report.brief import brief
from onlinetrace.store.folder import RunFolder
from tests.support.mixtures import Mixture, analysed

LONG = "::".join(["a_very_long_name_of_some_scope" * 4] * 2)


def crowded_folder(tmp_path):
    """Several losses, and everything as long as it can be."""
    mixture = Mixture(1)
    folder = RunFolder(analysed(tmp_path / ("deep" * 5), mixture.calls.__getitem__, mixture.ranks).path)
    report = folder.report
    verdict = report.findings.verdict
    verdict.losses, verdict.headline.advised = verdict.losses[:1] * 5, 5
    verdict.losses[0].summary = verdict.losses[0].action = f"{LONG} " * 9
    report.job.command = [LONG]
    report.functions = [Function(name=LONG, module=LONG, share=0.1, error=0, samples=99)] * 9
    report.sampling, report.recurring = Sampling(999, 1, 1, 1, 0), [Recurring(9, 9, 0.1, LONG)] * 9
    codes = "low_coverage", "internal", "sites_full", "slow_host", "drift"
    report.warnings = [ReportWarning(code, f"Of {code}. " * 50) for code in codes]
    return folder


def test_it_fits_one_screen_however_long_the_names(tmp_path):
    text = terminal.plain(brief(crowded_folder(tmp_path)))
    lines = [line for line in text.splitlines() if str(tmp_path) not in line]  # a path cannot be broken
    assert len(text.splitlines()) <= 40 and max(map(len, lines)) <= 100
    commands = text.replace("\\\n", "").splitlines()[-2:]
    assert [shlex.split(command)[1::2] for command in commands] == [
        ["report", "--all"],
        ["compare", "RUN_AFTER_THE_FIX"],
    ]


def test_the_jobs_warnings_come_before_ours(tmp_path):
    folder = crowded_folder(tmp_path)
    text = terminal.plain(brief(folder))
    assert "Warnings (2 more with --all)" in text and text.index("Of slow_host") < text.index("Of drift")
    assert "Of internal" not in text and "Of low_coverage" not in text
    warned = [
        line.split()[2] for line in summary.closing_lines(folder.report, folder.path) if "warning: " in line
    ]
    assert warned == ["slow_host.", "drift.", "internal."]
