"""Functions, calls and places in words."""

from onlinetrace.model.findings import NEARLY_ALL, CallShare
from onlinetrace.model.work import FunctionName
from onlinetrace.report.words import short_names


def function_at(function: FunctionName) -> str:
    """Such as `force (md.c:18)`."""
    line = f" ({function.file.rpartition('/')[2]}:{function.line})" if function.file and function.line else ""
    return short_names(function.name) + line


def at(code: str) -> str:
    """Such as `at a.c:3-9`, or `from f to g`."""
    return f"{'from' if ' to ' in code else 'at'} {short_names(code)}"


def call_at(call: CallShare) -> str:
    return f"{call.call} at {short_names(call.code)}" if call.code and call.code != call.call else call.call


def in_call(call: CallShare) -> str:
    return f"{'in' if call.part > NEARLY_ALL else 'most of all in'} {call_at(call)}"
