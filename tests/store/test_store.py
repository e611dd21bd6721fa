import json
import shutil
from pathlib import Path

import pytest

import onlinetrace
from onlinetrace.ranges import format_ranks, parse_ranks
from onlinetrace.store.create import create

FORMAT_1 = Path(__file__).parent / "format-1"


def test_a_format_1_folder_opens_whole():
    run = onlinetrace.open(FORMAT_1)
    assert (run.report["format"], run.report["state"], run.report["ranks"]) == (1, "finished", 2)
    assert run.events().num_rows == run.bursts().num_rows == sum(r["events"] for r in run.report["regions"])
    messages = run.messages().to_pandas()
    assert set(messages["bytes"]) == {8}
    assert (messages["received"] >= messages["sent"]).all()
    assert set(run.events(ranks="1")["rank"].to_pylist()) == {1}
    assert set(run.events()["site"].to_pylist()) <= set(run.sites()["site"].to_pylist())
    assert set(run.bursts()["cluster"].drop_null().to_pylist()) <= set(run.snapshots()["cluster"].to_pylist())


def test_the_sites_table_has_the_files_fields_in_their_order():
    stored = json.loads((FORMAT_1 / "sites.json").read_text())
    rows = [{"site": int(key), **names, "key": key} for key, names in stored.items()]
    table = onlinetrace.open(FORMAT_1).sites()
    assert (table.column_names, table.to_pylist()) == (list(rows[0]), rows)


def test_a_running_report_whose_writer_is_gone_reads_as_interrupted(tmp_path):
    path = shutil.copytree(FORMAT_1, tmp_path / "run") / "report.json"
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"state": "running", "updated": "2020-01-01T00:00Z"})
    )
    assert onlinetrace.open(path.parent).report["state"] == "interrupted"


def test_one_changed_byte_in_a_trace_file_is_noticed(tmp_path):
    file = next(shutil.copytree(FORMAT_1, tmp_path / "run").glob("trace/*/*.parquet"))
    content = bytearray(file.read_bytes())
    content[600] ^= 1
    file.write_bytes(content)
    with pytest.raises(onlinetrace.RunFolderError, match="damaged"):
        onlinetrace.open(tmp_path / "run").events()


def test_a_folder_that_is_taken_is_never_used(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run-3").write_text("mine")
    assert [create(tmp_path / "run").name for _ in range(3)] == ["run", "run-2", "run-4"]


@pytest.mark.parametrize("text", ["0-3,7", " 7, 0 - 3 ", "0-2 2-3 7", "0,1,2,3,7,"])
def test_ranks_as_people_type_them(text):
    assert format_ranks(parse_ranks(text)) == "0-3,7"


@pytest.mark.parametrize(
    ("ranks", "most_spans", "text"),
    [([9, 4, 0, 5, 4, 3], None, "0,3-5,9"), ([9, 4, 0, 5, 3], 2, "0,3-5"), ([], None, "")],
)
def test_ranks_in_any_order_are_written_as_spans(ranks, most_spans, text):
    assert format_ranks(ranks, most_spans) == text


@pytest.mark.parametrize("text", ["", "3-1", "-1", "all", "0-999999999", "1.5"])
def test_bad_ranks_are_refused(text):
    with pytest.raises(onlinetrace.InputError):
        parse_ranks(text)


def test_a_run_with_no_region_has_empty_tables_with_all_their_columns(tmp_path):
    path = shutil.copytree(FORMAT_1, tmp_path / "run") / "manifest.json"
    path.write_text(json.dumps({"format": 1, "regions": [], "chunks": {}}))
    empty, whole = onlinetrace.open(path.parent), onlinetrace.open(FORMAT_1)
    for view in ("events", "bursts", "messages"):
        assert getattr(empty, view)() == getattr(whole, view)().slice(0, 0)
