"""One kernel for a whole expression."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from . import _core, _guards
from ._core import Array

_P = ParamSpec("_P")
_R = TypeVar("_R")


def fuse(function: Callable[_P, _R], /) -> Callable[_P, _R]:
    """Makes a function of arrays run with nothing stored between its operations. The arrays broadcast.

    It may use elementwise operations, `astype`, `where`, reductions other than `argmax` and `argmin`, the softmaxes and
    other fused functions, and returns an array or a tuple of them. It is traced with stand-ins that have only a dtype:
    once for each set of dtypes, again when a global or a closure that it reaches has changed, and at each call that has
    arguments other than positional arrays. A new number compiles nothing, but for a small exponent, or a divisor that is
    no argument. 16-bit floats are carried in float32.
    """
    return _Fused(function)


class _Fused:
    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._traced: tuple[_core._Traces, tuple[_guards.Guard, ...]] | None = None

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if keywords or not all(type(argument) is Array for argument in arguments):
            return self._call_with_numbers(dict(enumerate(arguments)) | keywords, len(arguments))
        if (traced := self._traced) is not None and _core._guards_hold(traced[1]):
            return traced[0].run(arguments)
        traces = _core._Traces(self._function, False)
        results = traces.run(arguments)
        self._traced = traces, _guards.guards_for(self._function)
        return results

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else functools.partial(self, instance)

    def __reduce__(self) -> str:
        return self.__qualname__

    def _call_with_numbers(self, given: dict[Any, Any], positional: int) -> Any:
        places = [place for place, argument in given.items() if isinstance(argument, Array)]
        if not places:
            raise TypeError("a fused function needs at least one Array. Convert its arguments with gizgpu.asarray.")

        def of_arrays(*stand_ins: Array) -> Any:
            taken = given | dict(zip(places, stand_ins))
            return self._function(*[taken.pop(position) for position in range(positional)], **taken)

        return _core._Traces(of_arrays, True).run([given[place] for place in places])


def lookup(table: Array, /, *indices: Array) -> Array:
    """In a `score` or mask function: an element of one of its further arrays. Each int32 index is clamped to its axis."""
    return _core._lookup(table, indices)
