"""The names of call sites, and of the bursts between them. docs/formats.md gives each field's meaning."""

from msgspec import UNSET, Struct, UnsetType

from onlinetrace.model.texts import Code, CodeFile, SiteId


class CodeName(Struct, kw_only=True):
    code: Code | None = None
    file: CodeFile | None = None
    line: int | None = None
    function: Code | None = None
    module: CodeFile | None = None
    offset: int | None = None


class FrameName(CodeName, kw_only=True):
    own: bool = True


class SiteName(CodeName, kw_only=True):
    call: str | None = None
    caller: Code | None = None
    stack: list[FrameName] | UnsetType = UNSET
    inner_site: SiteId | UnsetType = UNSET


class SiteNames(dict[int, SiteName]):
    """By id. A site that is not listed has no names."""

    def __missing__(self, site: int) -> SiteName:
        return SiteName()

    def call(self, site: int) -> str:
        return self[site].call or "MPI"

    def burst(self, previous: int, site: int) -> str | None:
        """The code that runs between two calls."""
        return code_between(self[previous].code, self[site].code)

    def burst_and_callers(self, previous: int, site: int) -> list[str]:
        """Every call has a caller. Those tell where the burst is only if both of its ends are in helpers."""
        first, last = self[previous].caller, self[site].caller
        callers = code_between(first, last) if first and last and first != last else None
        return [code for code in (self.burst(previous, site), callers) if code]


def code_between(start: str | None, end: str | None) -> str | None:
    """`solve.f90:120-188` where it can be, and otherwise `a.c:3 to b.c:9`."""
    if not start or not end or start == end:
        return start or end
    (file, _, first), (other, _, last) = start.rpartition(":"), end.rpartition(":")
    if file == other and first.isdecimal() and last.isdecimal() and (len(first), first) < (len(last), last):
        return f"{start}-{last}"
    return f"{start} to {end}"
