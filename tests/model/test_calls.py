"""The table of calls against the conventions by which the MPI standard names its functions."""

import re

import pytest

from onlinetrace.model.calls import CallInfo, call_info, forms, poll_names

NAMES = [f"MPI_{form.name}" for form in forms() if "alone" not in form.marks]
COLLECTIVE = "(barrier|bcast|reduce|alltoall|gather|scatter|scan)"


@pytest.mark.parametrize(
    ("pattern", "test"),
    [
        (f".*{COLLECTIVE}.*", lambda call: call.role == "collective"),
        ("i?(bcast|scatter).*", lambda call: call.pattern == "from_root"),
        ("i?(gather|reduce(?!_scatter)).*", lambda call: call.pattern == "to_root"),
        ("i?(all|reduce_scatter).*|win_fence", lambda call: call.pattern == "all_to_all"),
        ("i?neighbor_.*", lambda call: call.pattern == "neighbours"),
        (".*gather.*", lambda call: call.gathers),
        (".*alltoall.*|i?scatter.*", lambda call: call.splits),
        (f"(.*{COLLECTIVE}[vw]|i?reduce_scatter)(_init)?", lambda call: call.varying),
        ("i?[bsrp]?send(_init)?", lambda call: call.role == "send"),
        ("i?[mp]?recv(_init)?", lambda call: call.role == "receive"),
        ("i?sendrecv.*", lambda call: call.role == "exchange"),
        ("i?ssend.*", lambda call: call.synchronous),
        ("i?bsend.*", lambda call: call.buffered),
        ("i?m?probe", lambda call: call.role == "probe"),
        ("file_.*", lambda call: call.role == "io"),
        ("(?!session).*_init", lambda call: call.persistent),
        (".*(any|some)", lambda call: call.waits_for_any),
        (".*test.*|im?probe|parrived|request_get_status.*", lambda call: call.poll),
        ("init|init_thread|session_init|finalize", lambda call: call.role == "lifecycle"),
    ],
)
def test_meanings_agree_with_names(pattern, test):
    expected = {name for name in NAMES if re.fullmatch(f"mpi_({pattern})", name.lower())}
    assert expected
    assert {name for name in NAMES if test(call_info(name))} == expected


def test_forms_share_their_operation_but_only_one_blocks():
    calls = [call_info(name) for name in ("MPI_Bcast", "MPI_Ibcast", "MPI_Bcast_init")]
    assert [(call.operation, call.blocking) for call in calls] == [("Bcast", True), *[("Bcast", False)] * 2]
    assert not any(call_info(name).blocking for name in poll_names())


@pytest.mark.parametrize("name", ["", "MPI_Alloc_mem", "MPI_Reduce_local", "ncclAllReduce"])
def test_an_unknown_name_is_neutral(name):
    assert call_info(name) == CallInfo()
