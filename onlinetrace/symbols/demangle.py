"""From a linker's symbol to the name in the source, without parameters."""

import re

import pycxxfilt

# Procedures in a Fortran module, as gfortran, Intel's compilers and flang spell them.
_FORTRAN = re.compile(r"__([a-z]\w*)_MOD_(\w+)|([a-z]\w*)_mp_([a-z]\w*)_|_QM([a-z0-9_]+)P([a-z0-9_]+)")
_OPERATOR = re.compile(r"\boperator(?:\(\)|[<>=-]+| [\w:\[\] ]+)")
_ANONYMOUS = "(anonymous namespace)::"


def demangle(symbol: str) -> str:
    # The compiler's copies end in .isra.0, .cold and the like, and a version begins with @.
    symbol = re.split("[.@]", symbol)[0] or symbol
    if match := _FORTRAN.fullmatch(symbol):
        return "::".join(filter(None, match.groups()))
    try:
        return _without_signature(pycxxfilt.demangle(symbol) or symbol) if symbol.startswith("_Z") else symbol
    except ValueError:
        return symbol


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
