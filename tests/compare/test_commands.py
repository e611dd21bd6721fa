import json

import pytest

from onlinetrace.cli.compare import command
from onlinetrace.errors import InputError
from tests.compare.synthetic import KERNELS, Kernel, make, slowed, write
from tests.support.jobs import CLI, run

HOSTILE = "</script><b>[red]\x1b[2J"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    write(make(command=["./app", HOSTILE]), folder / "repeats/a")
    write(make(slowed(KERNELS, 1, 1.2), command=["./app", HOSTILE]), folder / "repeats/b")
    write(make(speeds=[0.7, 1.5] * 2 + [1.1], steps=200), folder / "noisy")
    write(make([Kernel(0.02, "MPI_Send")], command=["./other"]), folder / "mixed/other")
    write(make(), folder / "mixed/app")
    write(make(speeds=[1.01, 0.99]), folder / "short")
    for number in range(3):
        write(make(speeds=[1.2 + 0.01 * number] * 10), folder / f"slower/{number}")
        write(make(speeds=[1 + 0.001 * number] * 10), folder / f"steady/{number}")
    write(make(speeds=[0.3], state="interrupted"), folder / "slower/crashed")
    crowded = [{"code": "shared_core", "message": "Ranks 0-3 share cores 0-1."}]
    for name, ranks in ("1", 1), ("2", 2), ("4", 4), ("again", 4):
        write(
            make(speeds=[1 / min(ranks, 2)] * 10, ranks=ranks, warnings=crowded * (ranks > 2)),
            folder / "crowded" / name,
        )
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


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("mixed/app slower --fail-slower 5%", 1, "21.0% longer"),
        ("mixed/app mixed", 2, "are not repeats"),
        ("steady repeats/a --fail-slower 5% --strict", 0, ""),
        ("mixed/app repeats/a --fail-slower 5% --strict", 3, "Only repeats show the noise"),
        ("steady repeats/b --fail-slower 5% --strict", 1, "more than 5%"),
        ("steady noisy --fail-slower 5% --strict", 3, "noise can explain it"),
        ("steady repeats/b --fail-slower 11% --strict", 3, "Noise could hide"),
        ("short short --strict", 3, "Only repeats show the noise"),
        ("short short --strict --fail-if elapsed>1h", 0, ""),
        ("repeats/a crashed --strict --fail-slower 5%", 3, "B did not run to its end"),
        ("repeats/a crashed --fail-if elapsed>5s", 2, "needs finished runs"),
        ("repeats/a mixed/other --strict --fail-slower 5%", 3, "different programs"),
        ("repeats/a mixed/other --fail-slower 5%", 1, "longer than A"),
        ("repeats/a repeats/b --fail-if efficiency.parallel<0.99", 1, "B's efficiency.parallel is 0.9735"),
        ("repeats/a repeats/b --fail-if efficiency.parallel<0.9", 0, ""),
        ("repeats/a repeats/b --fail-if ranks!=2 --fail-if Efficiency.Parallel<=99%", 1, "holds"),
        ("repeats/a repeats/b --fail-if calls.MPI_Barrier.time>100ms", 1, "holds"),
        ("repeats/a repeats/b --fail-if calls.MPI_Barrier.bytes_sent>=16kB", 1, "holds"),
        ("repeats/a repeats/b --fail-if clusters[7].count>0", 0, "is not known"),
        ("repeats/a repeats/b --fail-if clusters.7.count>0 --strict", 3, "is not known"),
        ("repeats/a repeats/b --fail-if efficiency.paralel<0.9", 2, "Did you mean parallel?"),
        ("repeats/a repeats/b --fail-if efficiency<0.9", 2, "not a number"),
        ("repeats/a repeats/b --fail-if efficiency.parallel<0,9", 2, "Write it like"),
        ("repeats/a repeats/b --fail-if elapsed>3furlongs", 2, "Write it like"),
    ],
)
def test_the_gate(folder, monkeypatch, capsys, words, status, said):
    monkeypatch.chdir(folder)
    try:
        found = command.main(words.split(), standalone_mode=False) or 0
        message = capsys.readouterr().err
    except InputError as error:
        found, message = 2, str(error)
    assert found == status and said in message and bool(said) == bool(message)


@pytest.mark.parametrize(
    ("words", "first"),
    [
        ("compare repeats/a mixed/other", "These are different programs"),
        ("compare repeats/a crashed", "B did not run to its end"),
        ("compare mixed/app slower", "slower/crashed is left out"),
        (
            "scaling crowded --strong",
            "These figures are in doubt. In crowded/4 and 1 other run: Ranks 0-3 share",
        ),
        ("variability crowded", "These figures are in doubt. In crowded/4 and 1 other run: Ranks 0-3 share"),
    ],
)
def test_what_spoils_the_figures_is_the_headline(folder, words, first):
    text = onlinetrace(folder, *words.split()).stdout
    assert text.splitlines()[1].strip().startswith(first)
    assert ("Speed-up" in text) == ("slower" in words)


@pytest.mark.parametrize("page", ["noisy/report.html", "noisy/detail.json", "sizes"])
def test_a_page_never_replaces_a_run(folder, page):
    result = onlinetrace(folder, "compare", "noisy", "noisy", "--html", page)
    assert result.returncode == 2 and "onlinetrace: " in result.stderr


def test_a_damaged_field_is_not_taken_for_a_slower_run(folder, tmp_path):
    damaged = make()
    damaged.report.job.command = []
    write(damaged, tmp_path / "damaged")
    result = onlinetrace(folder, "compare", "repeats/a", tmp_path / "damaged")
    assert result.returncode == 2 and "is damaged" in result.stderr and "Traceback" not in result.stderr


def test_a_full_disk_is_one_line(folder):
    with open("/dev/full", "w") as full:
        result = run(
            [CLI, "compare", "repeats/a", "repeats/b", "--json"], check=False, cwd=folder, stdout=full
        )
    assert "onlinetrace: No space left on device." in result.stderr and "Traceback" not in result.stderr
