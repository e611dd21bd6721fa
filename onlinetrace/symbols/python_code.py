"""The functions of a Python file, and whether one does more than pass a call on."""

import ast
from collections.abc import Callable, Iterator
from typing import BinaryIO

from onlinetrace.notify import log

_LARGEST = 2_000_000  # bytes of source that are parsed
_LOOPS = (ast.For, ast.AsyncFor, ast.While, ast.comprehension)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class PythonFile:
    """One that is missing, or that this Python cannot parse, has no functions."""

    def __init__(self, path: str, open_file: Callable[[str], BinaryIO]) -> None:
        self._functions: list[_Definition] = []
        self._was_parsed = False
        try:
            with open_file(path) as file:
                source = file.read(_LARGEST + 1)
            if len(source) <= _LARGEST:
                nodes = ast.walk(ast.parse(source))
                self._functions = [node for node in nodes if isinstance(node, _Definition)]
                self._was_parsed = True
        except (OSError, SyntaxError, ValueError, RecursionError) as error:
            log.info("cannot read names from %s: %r", path, error)

    def function(self, line: int) -> str | None:
        if function := self._at(line):
            return function.name
        return "<module>" if self._was_parsed else None

    def passes_on(self, line: int) -> bool:
        """Whether the function has no loop, and its only call is at this line, but for its checks of errors."""
        if not (function := self._at(line)):
            return False
        work = [node for statement in function.body for node in _walk(statement)]
        return not any(
            isinstance(node, _LOOPS) or (isinstance(node, ast.Call) and not _holds(node, line))
            for node in work
        )

    def _at(self, line: int) -> _Definition | None:
        """`ast.walk` gives an inner function after its outer one."""
        return next((function for function in reversed(self._functions) if _holds(function, line)), None)


def _holds(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    is_check = isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise) and not node.orelse
    if not is_check and not isinstance(node, ast.Raise | ast.Assert | ast.ExceptHandler):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _walk(child)
