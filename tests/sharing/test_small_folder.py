"""A folder under a `folder_budget`."""

import random

import onlinetrace
from onlinetrace.model.detail import Edge
from onlinetrace.model.site_names import SiteName
from onlinetrace.model.texts import SiteId
from onlinetrace.sharing.documents import files_of
from onlinetrace.sharing.small_folder import SmallFolder
from onlinetrace.store.folder import RunFolder
from tests.sharing.archives import messages
from tests.support import jobs


def test_a_report_of_any_size_is_thinned_to_fit(made, tmp_path):
    documents, chance = RunFolder(made()).documents, random.Random(1)
    for line in range(5000):
        site = SiteId(chance.getrandbits(63))
        documents.sites[site] = SiteName(call="MPI_Send", code=f"a.c:{line}")
        documents.detail.edges.append(
            Edge(previous=site, site=site, count=1, burst_time=chance.random(), call_time=0.5)
        )
    before = files_of(documents)
    (small := tmp_path / "small").mkdir()
    (small / "manifest.json").write_text('{"regions": [], "chunks": {}}')
    SmallFolder(small, 100_000, 40_000).write(documents)
    assert jobs.bytes_under(small) < 60_000 and files_of(documents) == before
    run = onlinetrace.open(small)
    assert "edges" in run.report["left_out"] and "Left out to fit 100 kB" in messages(run.report)["left_out"]
    assert sum(run.totals()["count"].to_pylist()) == 5000
