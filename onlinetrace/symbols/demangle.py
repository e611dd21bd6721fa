"""From a linker's symbol to the name in the source, without parameters."""

import contextlib
import re
from functools import lru_cache

import pycxxfilt

# Procedures in a Fortran module, as gfortran, Intel's compilers and flang spell them.
_FORTRAN = re.compile(r"__([a-z]\w*)_MOD_(\w+)|([a-z]\w*)_mp_([a-z]\w*)_|_QM([a-z0-9_]+)P([a-z0-9_]+)")
_OPERATOR = re.compile(r"\boperator(?:\(\)|[<>=-]+| [\w:\[\] ]+)")
_ANONYMOUS = "(anonymous namespace)::"

# A C++ symbol refers back to its earlier parts (S0_) and template arguments (T0_). Each reference can double the
# length of its declaration, so a symbol of 200 characters may spell out gigabytes.
_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,4}_")
_LENGTH_OR_REFERENCE = re.compile(
    r"""L[a-z]n?[0-9]+E | A[0-9]+_ | E[0-9]+_(?=cl|E)  # no lengths: a constant, an array's size, a lambda's number
    | ([0-9]{1,4})(?=[A-DF-Za-z_]|E[a-z]) | [ST][0-9A-Z]{0,2}_""",
    re.VERBOSE,
)
_ANY_SHORT_TYPE = "Sa"  # std::allocator
_MOST_REFERENCES = 8
_LONGEST_SYMBOL, _LONGEST_DECLARATION, _LONGEST_NAME = 20_000, 200_000, 1000


@lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """A symbol that is not understood, or is past the limits, stays as it is."""
    # The compiler's copies end in .isra.0, .cold and the like, and a version begins with @.
    symbol = re.split("[.@]", symbol)[0] or symbol
    if len(symbol) <= _LONGEST_SYMBOL:
        if symbol.startswith("_Z") and (declaration := _declaration(symbol)):
            symbol = _without_signature(declaration)
        elif match := _FORTRAN.fullmatch(symbol):
            symbol = "::".join(filter(None, match.groups()))
    return symbol[:_LONGEST_NAME]


def _declaration(symbol: str) -> str | None:
    """References lie in parameters and template arguments, which we drop. So any type may stand in for them.

    That fails where a template argument is a number, and is used in an expression.
    """
    for kinds in "", "ST", "S":
        short = _without_references(symbol, kinds) if kinds else symbol
        if len(_REFERENCE.findall(short)) <= _MOST_REFERENCES:
            with contextlib.suppress(ValueError):
                if len(declaration := pycxxfilt.demangle(short) or "") <= _LONGEST_DECLARATION:
                    return declaration
    return None


def _without_references(symbol: str, kinds: str) -> str:
    """An identifier, which follows its length, may only look like one."""
    kept, copied, at = [], 0, 0
    while match := _LENGTH_OR_REFERENCE.search(symbol, at):
        at = match.end() + int(match[1] or 0)
        if match[0][0] in kinds:
            kept += [symbol[copied : match.start()], _ANY_SHORT_TYPE]
            copied = at
    return "".join(kept) + symbol[copied:]


def _without_signature(declaration: str) -> str:
    """`void a::B<int>::f<2>(int) const` becomes `a::B::f`."""
    operators = iter(_OPERATOR.findall(declaration))
    text = _OPERATOR.sub("\0", declaration.replace(_ANONYMOUS, ""))
    depth, kept = 0, []
    for character in text:
        depth += character in "<(["
        piece = next(operators) if character == "\0" else character
        if depth == 0:
            kept.append("\1" if piece == " " else piece)
        depth -= depth > 0 and character in ">)]"
    name = re.sub(r"\x01(const|volatile|&&?)(?=\x01|::|$)", "", "".join(kept))
    return name.rpartition("\1")[2] or declaration
