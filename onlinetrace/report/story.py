from pathlib import Path
from onlinetrace.report import summary
from onlinetrace.report.sections import Section
from onlinetrace.store.layout import Json


def story(report: Json, path: Path) -> dict[str, Section]:
    return {"verdict": Section("Verdict", [summary.verdict_sentence(report)])}
