"""The same call in two runs. Each test's sites are written out by hand, as each release names them."""

from onlinetrace.model.site_matching import matching_ids
from onlinetrace.model.site_names import FrameName, SiteName, SiteNames


def flat(code, offset, caller=None, call="MPI_Allreduce", **more):
    """As the first release named a site."""
    return SiteName(call=call, code=code, module="app", offset=offset, caller=caller, **more)


def deep(*frames, named_by=0):
    """Each frame is its code and its offset, innermost first."""
    stack = [FrameName(code=code, module="app", offset=offset) for code, offset in frames]
    caller = next((frame.code for frame in stack[named_by + 1 :]), None)
    return flat(*frames[named_by], caller, stack=stack)


def matched(sites, base):
    return matching_ids(SiteNames(sites), SiteNames(base))


def test_equal_ids_match_although_a_comment_moved_the_lines():
    base = {1: deep(("a.c:3", 30)), 2: deep(("a.c:4", 40))}
    assert matched({1: deep(("a.c:4", 30)), 2: deep(("a.c:5", 40))}, base) == {1: 1, 2: 2}


def test_another_build_is_matched_by_lines_and_callers_and_then_by_order():
    base = {
        1: deep(("sum.c:3", 30), ("a.c:8", 80)),
        2: deep(("sum.c:3", 30), ("a.c:9", 90)),
        3: deep(("a.c:20", 200)),
        4: deep(("a.c:20", 210)),
    }
    rebuilt = {
        12: deep(("sum.c:3", 35), ("a.c:9", 95)),
        11: deep(("sum.c:3", 35), ("a.c:8", 85)),
        14: deep(("a.c:20", 260)),
        13: deep(("a.c:20", 250)),
        15: deep(("a.c:30", 300)),
    }
    assert matched(rebuilt, base) == {11: 1, 12: 2, 13: 3, 14: 4, 15: 15}


def test_another_mpi_function_on_the_same_line_is_no_match():
    assert matched({11: flat("a.c:3", 30, call="MPI_Send")}, {1: flat("a.c:3", 30)}) == {11: 11}


def test_a_run_without_stacks_knew_a_site_by_its_two_innermost_frames():
    base = {1: flat("backend.c:3", 30, "dispatch.c:5"), 2: flat("backend.c:3", 30, "other.c:7")}
    wrappers = ("backend.c:3", 30), ("dispatch.c:5", 50)
    today = {
        13: deep(("backend.c:3", 30), ("other.c:7", 70), named_by=1),
        11: deep(*wrappers, ("main.c:10", 100), named_by=2),
        12: deep(*wrappers, ("main.c:11", 110), named_by=2),
        14: deep(("new.c:1", 10), ("new.c:2", 20), ("main.c:12", 120)),
        15: deep(("new.c:1", 10), ("new.c:2", 20), ("main.c:13", 130)),
    }
    assert matched(today, base) == {11: 1, 12: 1, 13: 2, 14: 14, 15: 14}


def test_an_inlined_function_was_not_one_of_those_two_frames():
    base = {1: flat("inline.h:3", 30, "a.c:5"), 2: flat("inline.h:3", 30, "a.c:5")}
    inlined = ("inline.h:3", 30), ("a.c:5", 30)
    today = {11: deep(*inlined, ("main.c:10", 100)), 12: deep(*inlined, ("main.c:11", 110))}
    assert matched(today, base) == {11: 1, 12: 2}


def test_python_has_no_addresses():
    base = {1: flat("a.py:3", None, "a.py:8"), 2: flat("a.py:3", None, "a.py:9")}
    today = {12: deep(("a.py:3", None), ("a.py:9", None)), 11: deep(("a.py:3", None), ("a.py:8", None))}
    assert matched(today, base) == {11: 1, 12: 2}


def test_a_thinned_run_is_matched_by_the_names_that_it_kept():
    thinned = {11: flat("a.c:3", 30, stack=[]), 12: flat("a.c:4", 40, stack=[])}
    assert matched(thinned, {1: flat("a.c:3", 30), 2: flat("a.c:4", 40)}) == {11: 1, 12: 2}
