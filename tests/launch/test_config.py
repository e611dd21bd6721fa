import re
from pathlib import Path

import pytest

from onlinetrace import InputError, config_file
from onlinetrace.agent import checks
from onlinetrace.config import AGENT_MEMORY, Clustering, Config, SiteLimits, Stability
from onlinetrace.job import Job
from tests.support.jobs import ROOT

EXAMPLES = sorted((ROOT / "configs").glob("*.yaml"))


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "job.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        config = config_file.load(Path("job.yaml"), flags, tmp_path)
        checks.check_settings(config)
        return config

    return load


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_example_loads_and_survives_being_passed_on(path, load):
    config = config_file.load(path, {}, ROOT)
    checks.check_settings(config)
    assert (config == Config()) == (path.name == "defaults.yaml")
    job = Job(key="k", size=2, command=["app"], cwd=ROOT, config=config)
    assert Job.from_json(job.as_json()) == job
    assert load(config_file.dump(config)) == config


def test_every_key_is_shown_and_documented():
    defaults, manual = (
        (ROOT / name).read_text() for name in ("configs/defaults.yaml", "docs/configuration.md")
    )
    for key in config_file.keys():  # noqa: SIM118
        assert f"{key.rpartition('.')[2]}:" in defaults
        assert f"`{key}`" in manual


def test_flags_override_the_file(load, tmp_path):
    config = load("budget: 1GB\ninterval: 2 min\noutput: a/../b", budget="1 mb")
    assert (config.budget, config.interval, config.output) == (10**6, 120, tmp_path / "b")
    assert load("interval: 5s", interval="Auto").interval is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_file_as_people_save_it(load, encoding):
    text = (
        "---\r\n\r\nBudget: '200 KB'  \r\nOn-Error: Continue\r\nfull: yes\r\n"
        "counters: Cycles, instructions\r\n"
        "clustering:\r\n    min_burst: 50µs\r\n    metrics: IPC\r\nstability: {tolerance: 10 %}\r\n"
        "site:\r\n  cores: [0, 4-5]\r\nnetwork:\r\n"
    )
    assert load(text.encode(encoding)) == Config(
        budget=200_000,
        on_error="continue",
        full=True,
        counters=("cycles", "instructions"),
        clustering=Clustering(min_burst=50e-6, metrics=("ipc",)),
        stability=Stability(tolerance=0.1),
        site=SiteLimits(cores=(0, 4, 5)),
    )


@pytest.mark.parametrize(
    ("text", "share"), [("0.7%", 0.007), (" 2 % ", 0.02), ("100%", 1), (".01%", 0.0001), ("Unlimited", None)]
)
def test_overhead_is_read_and_survives_being_written(load, text, share):
    config = load(f"overhead: {text}")
    assert config.overhead == load("overhead: 9%", overhead=text).overhead == share
    assert load(config_file.dump(config)).overhead == share


@pytest.mark.parametrize("value", ["no", "null", 'a: "b" # c\\', "Zo\xeb\u00a0\U0001f469\u200d\U0001f52c"])
def test_a_tag_survives_being_written(load, value):
    config = load("", tags={"null": value, "1": value})
    assert load(config_file.dump(config)).tags == {"null": value, "1": value}


def test_a_full_host_has_smaller_rings():
    assert [checks.memory_per_rank(Config(), ranks) for ranks in (1, 32, 128)] == [16e6, 16e6, 5.5e6]


def test_empty_file_gives_the_defaults(load):
    assert load("# nothing yet\n") == Config()


MISTAKES = {
    "bugdet: 1MB": "job.yaml: unknown key 'bugdet'. The nearest valid key is 'budget'",
    "fan_out: 4": "nearest valid key is 'network.fan_out'",
    "site:\n  core: 1": "unknown key 'site.core'. The nearest valid key is 'site.cores'",
    "clusterin:\n  algorithm: dbscan": "nearest valid key is 'clustering'",
    "site.cores: 1": "indent `cores:`",
    "budget: 100": "job.yaml: budget: '100' needs a unit",
    "budget: 1kB": "too small for any trace. Give at least 20 kB",
    "sampling: [97Hz]": "job.yaml: sampling: give one value",
    'output: "\\UFFFFFFFF"': "escape that is no character",
    "budget: [1MB]": "budget: give one value",
    "budget: 1MB\nbudget: 2MB": "line 2: budget is set twice",
    "budget:1MB": "space after the colon",
    "overhead: 0.5": "overhead: '0.5' is not a percentage",
    "overhead: 0,5%": "Write it like 0.5%, or unlimited",
    "overhead: 101%": "at most 100%",
    "overhead: 0%": "Give at least 0.01%",
    "interval: 0s": "interval: 0 s is too small",
    "on_error: no": "'stop' or 'continue'",
    "clustering: hdbscan": "clustering: is a section",
    "stability:\n  tolerance: 5": "stability.tolerance: '5'",
    "stability:\n  tolerance: nan": "stability.tolerance: 'nan'",
    "site:\n\tcores: 1": "spaces, not tabs",
    "budget:\u00a01MB\nfull: true": "no-break spaces",
    "site: {cores: 0-99999999}": "not a list of cores",
    "counters: [cache-mises]": "nearest valid name is 'cache-misses'",
    "counters: [a, b, c, d, e]": "at most 4",
    "clustering: {metrics: [branches]}": "'branches' is not measured",
    "network: {interface: nonesuch0}": "It has lo",
    "analyses: [mine.py]": "FILE.py:Class",
    "analyses: ['mine.py:Mine']": "cannot read",
    "analyses: ['nonesuch.sizes:Mine']": "not installed",
    "a: &a [1]\nb: *a": "aliases",
    "a: " + "[" * 5000: "nested",
    "#" * 100_000: "too large",
    "budget: 1MB # caf\xe9".encode("latin-1"): "UTF-8",
}


@pytest.mark.parametrize("text", MISTAKES, ids=lambda text: repr(text[:30]))
def test_mistake_is_named(load, text):
    with pytest.raises(InputError, match=re.escape(MISTAKES[text])):
        load(text)


def test_analysis_is_found_beside_the_file_and_not_run(tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit\nclass Sizes: pass\n")
    (tmp_path / "job.yaml").write_text("analyses:\n  - mine.py:Sizes\n")
    config = config_file.load(tmp_path / "job.yaml", {}, ROOT)
    assert config.analyses == (f"{tmp_path}/mine.py:Sizes",)
    checks.check_settings(config)
    with pytest.raises(InputError, match=r"no class Size\. It has: Sizes"):
        checks.check_settings(Config(analyses=[f"{tmp_path}/mine.py:Size"]))


def test_memory_per_host_lowers_memory_per_rank():
    config = Config(site=SiteLimits(memory_per_host=AGENT_MEMORY + 640_000_000))
    assert [checks.memory_per_rank(config, ranks) for ranks in (2, 128)] == [16_000_000, 5_000_000]
    with pytest.raises(InputError, match="too small for 256 ranks"):
        checks.memory_per_rank(config, 256)
