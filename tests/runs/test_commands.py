import json

import pytest

from tests.runs.synthetic import KERNELS, make, slowed, write
from tests.support.jobs import CLI, run

HOSTILE = "</script><b>[red]\x1b[2J"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    write(make(command=["./app", HOSTILE]), folder / "repeats/a")
    write(make(slowed(KERNELS, 1, 1.2), command=["./app", HOSTILE]), folder / "repeats/b")
    write(make(speeds=[0.7, 1.5] * 2 + [1.1], steps=200), folder / "noisy")
    write(make(speeds=[1], state="interrupted"), folder / "crashed")
    for ranks in (1, 2, 4):
        write(make(speeds=[0.1 + 0.9 / ranks] * 10, ranks=ranks), folder / f"sizes/{ranks}")
    return folder


def onlinetrace(folder, *words):
    return run([CLI, *words], check=False, cwd=folder)


@pytest.mark.parametrize(
    ("words", "said", "field"),
    [
        (["compare", "repeats/a", "repeats/b/"], "cluster 2 at app.c:20: it took 20.0% longer", "speedup"),
        (["scaling", "sizes"], "the serial fraction is 10.0%", "serial_fraction"),
        (["variability", "repeats"], "1.10 times as long as the fastest", "programs"),
    ],
)
def test_each_command_has_a_table_json_and_a_page(folder, tmp_path, words, said, field):
    text = onlinetrace(folder, *words).stdout
    assert said in text and "\x1b" not in text
    assert json.loads(onlinetrace(folder, *words, "--json", "--html", tmp_path / "page.html").stdout)[field]
    page = (tmp_path / "page.html").read_text()
    assert said in page and '"figures":[{' in page and "</script><b>" not in page


@pytest.mark.parametrize(
    ("a", "b", "limit", "status", "said"),
    [
        ("repeats/a", "repeats/b", "5%", 1, "9.7% longer than A, more than 5%"),
        ("repeats/a", "repeats/b", " 12.5 % ", 0, ""),
        ("repeats/b", "repeats/a", "0%", 0, ""),
        ("repeats/a", "noisy", "5%", 0, "noise can explain it"),
        ("repeats/a", "crashed", "5%", 2, "needs finished runs"),
        ("repeats/a", "repeats/b", "0.05", 2, "Write it like 5%"),
        ("repeats/a", "absent", "5%", 2, "is not a folder"),
    ],
)
def test_fail_slower(folder, a, b, limit, status, said):
    result = onlinetrace(folder, "compare", a, b, "--fail-slower", limit)
    assert result.returncode == status and said in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("page", ["noisy/report.html", "noisy/detail.json", "sizes"])
def test_a_page_never_replaces_a_run(folder, page):
    result = onlinetrace(folder, "compare", "noisy", "noisy", "--html", page)
    assert result.returncode == 2 and "onlinetrace: " in result.stderr
