"""Writes the recorder's generated C into a folder: layout.h from the records, the wrappers from calls.txt."""

import re
import runpy
import sys
from collections.abc import Iterator
from enum import EnumType
from pathlib import Path
from typing import NamedTuple

import numpy as np

HERE = Path(__file__).parent
PACKAGE = HERE.parents[1] / "onlinetrace"

# How a parameter, which arrives as a machine word, is read. Other names stay words.
CONVERSIONS = {
    "dest|source|root|tag|sendtag|level|n|partitions": "(int){word}",
    "count|recvcount": "(int64_t)({count}){word}",
    "widecount": "(int64_t){word}",
    "counts|recvcounts": "(struct counts){{{word}, sizeof({count})}}",
    "comm|window|type|recvtype|op|group": "as_handle({word})",
    "flag|index|outcount": "(int *){word}",
    "status": "&{word}",
}

# A way that is inlined into a wrapper, and is tried before `intercept`. Its own `call`, and the barrier,
# keep the compiler from saving one way's values for the next.
WAY = """
    {{
        __asm__ volatile("" ::: "memory");
        struct call call[1] = {{{{.args = {arguments}, .function = &functions[CALL_{symbol}],
                                .real = {real}, .frame = {{CALLER}}}}}};
        {code}
    }}
"""
QUICK = "int result; const struct route *route = quick_route(call); if (likely(route && {})) return result;"
INLINED = "if (likely(enter_quickly(call))) return record_{}(call);"


class Function(NamedTuple):
    """One exported MPI function."""

    name: str
    large: bool
    parameters: list[str]
    behaviour: str
    payload: str
    quick: str
    marks: list[str]
    role: str
    poll: bool
    persistent: bool
    prefix: str = "MPI"

    @property
    def symbol(self) -> str:
        """Its name in the generated code, where an alias needs one of its own."""
        return self.name + "_c" * self.large + "_alias" * (self.prefix != "MPI")

    @property
    def exported(self) -> str:
        return self.name if "alone" in self.marks else f"{self.prefix}_{self.name}{'_c' * self.large}"


def functions(alone: bool = False) -> Iterator[Function]:
    """The table's MPI functions, with every line's forms spelt out; or its events that are none."""
    for form in runpy.run_path(str(PACKAGE / "model" / "calls.py"))["forms"]():
        if ("alone" in form.marks) != alone:
            continue
        fields = {name: value for name, value in form._asdict().items() if name != "info"}
        fields |= {name: getattr(form.info, name) for name in ("role", "poll", "persistent")}
        for large in (False, True) if "+c" in form.marks else (False,):
            yield Function(large=large, **fields)


def aliases() -> Iterator[Function]:
    """Open MPI 4 has the persistent collectives as an extension. They are counted under the standard's names."""
    for function in functions():
        if function.persistent and function.role == "collective" and not function.large:
            yield function._replace(prefix="MPIX")


def with_arguments(code: str, function: Function, array: str) -> str:
    """`code` with each parameter's name replaced by an expression that reads it from the `array`."""

    def read(match: re.Match[str]) -> str:
        if match[0] not in function.parameters:
            return match[0]
        form = next((form for names, form in CONVERSIONS.items() if re.fullmatch(names, match[0])), "{word}")
        word = f"{array}[{function.parameters.index(match[0])}]"
        return form.format(word=word, count="int64_t" if function.large else "int")

    return re.sub(r"\w+", read, code)


def called(prefix: str, first: str, code: str, function: Function) -> str:
    """The table's `name(parameters)` as a C call, with `first` before its arguments."""
    name, given = code.split("(", 1)
    arguments = with_arguments(given, function, "call->args")
    return f"{prefix}{name}({first}{'' if given == ')' else ', '}{arguments}"


def wrapper(function: Function) -> str:
    symbol, numbers = function.symbol, range(len(function.parameters))
    behaviour = called("on_", "call", function.behaviour, function)
    lines = [f"static int record_{symbol}(struct call *call) {{ return {behaviour}; }}"]
    if function.payload:
        lines.append(
            f"static int64_t payload_{symbol}(const word *args, const struct shape *on) "
            f"{{ (void)on; return {with_arguments(function.payload, function, 'args')}; }}"
        )
    declared = ", ".join(f"word a{number}" for number in numbers) or "void"
    passed = ", ".join(f"a{number}" for number in numbers) or "0"
    arguments = f"ARGUMENTS({len(numbers)}, {passed})"
    ways = []
    if function.quick and not function.persistent:
        ways.append(QUICK.format(called("quick_", "call, route, &result", function.quick, function)))
    if function.poll or ("hot" in function.marks and not function.persistent):
        ways.append(INLINED.format(symbol))
    # Where a wrapper's code falls in its cache lines changes its cost, so that must not depend on other code.
    attributes = "flatten, aligned(64)" if ways else "flatten"
    for profiled, prefix in enumerate(() if "alone" in function.marks else ("", "P")):
        real = f"&real_functions[CALL_{symbol}][{profiled}]"
        body = "".join(WAY.format(symbol=symbol, real=real, arguments=arguments, code=code) for code in ways)
        body += f"return intercept(&functions[CALL_{symbol}], {real}, {arguments}, CALLER);"
        lines.append(
            f"EXPORT __attribute__(({attributes})) int {prefix}{function.exported}({declared}) {{ {body} }}"
        )
    return "\n".join(lines)


def description(function: Function) -> str:
    symbol, form = function.symbol, "BLOCKING"
    if "request" in function.parameters:
        form = "PERSISTENT" if function.persistent else "IMMEDIATE"
    payload = f"payload_{symbol}" if function.payload else "NULL"
    poll, enters_itself = int(function.poll), int("own" in function.marks)
    return (
        f"    {{record_{symbol}, {payload}, CALL_{function.name}, "
        f"{len(function.parameters)}, {form}, {poll}, {enters_itself}}},"
    )


def structure(name: str, dtype: np.dtype, names: dict[np.dtype, str]) -> Iterator[str]:
    yield f"struct {name} {{"
    for field in dtype.names or ():
        base, shape = dtype[field].base, dtype[field].shape
        if base.kind == "S":
            shape = (*shape, base.itemsize)
        scalar = {
            "i": f"int{base.itemsize * 8}_t",
            "u": f"uint{base.itemsize * 8}_t",
            "f": "double",
            "S": "char",
        }
        kind = f"struct {names[base]}" if base.names else scalar[base.kind]
        yield f"    {kind} {field}{''.join(f'[{length}]' for length in shape)};"
    yield f'}};\n_Static_assert(sizeof(struct {name}) == {dtype.itemsize}, "C and NumPy disagree");'


def layout() -> Iterator[str]:
    yield "#pragma once\n#include <stdint.h>"
    names: dict[np.dtype, str] = {}
    modules = (runpy.run_path(str(PACKAGE / "model" / name)) for name in ("records.py", "sample_records.py"))
    for name, value in (item for module in modules for item in module.items()):
        if isinstance(value, np.dtype):
            names[value] = name.lower()
            yield from structure(name.lower(), value, names)
        elif isinstance(value, int):
            yield f"#define {name} ({value})"
        elif isinstance(value, EnumType):
            members: dict[str, int] = dict(value.__members__)
            yield from (f"#define {name.upper()}_{key} {int(number)}" for key, number in members.items())
    counters = runpy.run_path(str(PACKAGE / "sources" / "live" / "counters.py"))["COUNTERS"]
    rows = (f'{{"{name}", {kind}, {config}}}' for name, (kind, config) in counters.items())
    yield "#define KNOWN_COUNTERS " + ", ".join(rows)


def main(folder: Path) -> None:
    table = [*functions(), *aliases(), *functions(alone=True)]
    numbers = (f"    CALL_{function.symbol}," for function in table)
    symbols = "#define CALL_SYMBOLS " + ", ".join(f'"P{function.exported}"' for function in table)
    files = {
        "layout.h": list(layout()),
        "calls.h": ["#pragma once", "enum {", *numbers, "    CALLS", "};", symbols],
        "wrappers.c": [
            '#include "mpi/behaviours.h"\n#include "mpi/quick.h"',
            *map(wrapper, table),
            "const struct function functions[CALLS] = {",
            *map(description, table),
            "};",
        ],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(["/* Written by generate.py. */", *lines, ""]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
