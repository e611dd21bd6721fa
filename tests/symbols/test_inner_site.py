"""The documented field `inner_site` of sites.json."""

from onlinetrace.model.records import Site, StackFrame
from onlinetrace.online.sites import inner_site


def inner(call, *frames):
    return inner_site(Site(0, call, tuple(StackFrame(*frame) for frame in frames)))


def test_it_depends_on_the_call_and_two_frames_alone():
    first = inner("MPI_Send", ("/a/lib.so", 16), ("/a/app", 32), ("/a/app", 48))
    assert 0 < first < 2**63
    assert first == inner("MPI_Send", ("/b/lib.so", 16), ("/b/app", 32), ("/b/app", 64))
    assert first != inner("MPI_Recv", ("/a/lib.so", 16), ("/a/app", 32))
    assert first != inner("MPI_Send", ("/a/other.so", 16), ("/a/app", 32))
    assert first != inner("MPI_Send", ("/a/lib.so", 16), ("/a/app", 33))
