"""`onlinetrace.mark`."""

import ctypes
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import suppress
from functools import cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _recorder() -> Any:
    """None in an untraced run."""
    process = ctypes.PyDLL(None)
    if not hasattr(process, "onlinetrace_begin_mark"):
        return None
    process.onlinetrace_begin_mark.restype = ctypes.c_uint64
    process.onlinetrace_end_mark.argtypes = [ctypes.c_uint64]
    return process


class mark:
    """Names a range of a rank's time, as `with mark("solve"):` or as a decorator. Untraced, it does nothing.

    Marks may overlap in any way. A decorated coroutine or generator is marked from its first step to its last.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f'A mark\'s name is text, not {type(name).__name__}. Write mark("solve").')
        self._name = name.replace("\0", " ").encode(errors="replace")
        # Several tasks or threads may be inside one mark. Each has the recorder's ids under the frame of its `with`.
        self._open: dict[int, list[int]] = {}

    def __enter__(self) -> None:
        if recorder := _recorder():
            self._open.setdefault(id(sys._getframe(1)), []).append(
                recorder.onlinetrace_begin_mark(self._name)
            )

    def __exit__(self, *_: object) -> None:
        if recorder := _recorder():
            frame = id(sys._getframe(1))
            with suppress(KeyError):
                # An ExitStack leaves from another frame than it entered from.
                frame, ids = (frame, self._open.pop(frame)) if frame in self._open else self._open.popitem()
                recorder.onlinetrace_end_mark(ids.pop())
                if ids:
                    self._open[frame] = ids

    def __call__(self, function: Function) -> Function:
        return cast(Function, wraps(function)(_marked(function, self)))


def _marked(function: Callable[..., Any], within: mark) -> Callable[..., Any]:
    """A function of the same kind. Calling any but a plain one runs none of its body."""

    def plain(*args: Any, **keywords: Any) -> Any:
        with within:
            return function(*args, **keywords)

    async def coroutine(*args: Any, **keywords: Any) -> Any:
        with within:
            return await function(*args, **keywords)

    def generator(*args: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with within:
            return (yield from function(*args, **keywords))

    async def async_generator(*args: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        """As `yield from` would be, if it were allowed here."""
        with within, suppress(StopAsyncIteration):
            inner = function(*args, **keywords)
            step = _first_step(inner)
            while True:
                value = await step
                try:
                    step = inner.asend((yield value))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step = inner.athrow(error)

    if inspect.iscoroutinefunction(function):
        return coroutine
    if inspect.isasyncgenfunction(function):
        return async_generator
    if inspect.isgeneratorfunction(function):
        is_awaited = (
            inspect.isfunction(function) and function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE
        )
        return types.coroutine(generator) if is_awaited else generator
    return plain


def _first_step(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hidden from the event loop, which would otherwise close it while its wrapper is closing it too."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
