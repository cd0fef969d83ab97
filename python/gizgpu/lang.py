"""The kernel language: what a function under `gizgpu.kernel` is written in.

The names are those of C++'s <giz/kernel.hpp>. `//` and `%` round down, as everywhere in Python.
"""

import enum as _enum
import sys as _sys
import types as _types
import typing as _t
from collections import abc as _abc

from . import _blocks, _errors
from ._core import DType as _DType
from ._core import Program as _Program
from ._core import _lang as _base
from ._core._lang import *  # noqa: F403
from ._core._lang import Memory, Value, Variable

_T = _t.TypeVar("_T")
_Operand = Value | float


class _Role(_enum.Enum):
    input = "an Input"
    early_input = "an EarlyInput"
    output = "an Output"
    constant = "a Constant"


# Annotations for a kernel's parameters. Without one, a tensor is an Input and a number is 32 bits wide.
Input: _t.TypeAlias = _t.Annotated[Memory, _Role.input]
EarlyInput: _t.TypeAlias = _t.Annotated[Memory, _Role.early_input]
Output: _t.TypeAlias = _t.Annotated[Memory, _Role.output]
Constant: _t.TypeAlias = _t.Annotated[_T, _Role.constant]
Bool: _t.TypeAlias = _t.Annotated[Value, _DType.bool]
Int32: _t.TypeAlias = _t.Annotated[Value, _DType.int32]
Int64: _t.TypeAlias = _t.Annotated[Value, _DType.int64]
Float32: _t.TypeAlias = _t.Annotated[Value, _DType.float32]
Float64: _t.TypeAlias = _t.Annotated[Value, _DType.float64]


class _Body:
    """A `with` statement whose body runs on the device."""

    def __init__(self, begin: _abc.Callable[[], None], end: _abc.Callable[[], None], *, is_loop: bool) -> None:
        self._begin, self._end, self._is_loop = begin, end, is_loop
        self.is_opened = False

    def __enter__(self) -> None:
        self._check = _blocks.BodyCheck(_sys._getframe(1), is_loop=self._is_loop)
        self.is_opened = True
        self._begin()

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised is None:
            self._check.close()
            self._end()

    def __bool__(self) -> bool:
        raise TypeError("a device's branch or loop is a `with` statement: write `with k.when(c):`, and not `if`.")


class Builder(_base.BuilderBase):
    """Records one kernel, whose first parameter it is.

    The kernel's Python runs once: its own `if` and `for` specialise and unroll, and `when` and `loop` run on the device.
    """

    # The branch that has just ended, if nothing has opened since: the frame that had it, and its condition.
    _last_branch: tuple[_types.FrameType, Value] | None = None
    # The file and line of each branch or loop that was asked for, until a `with` opens it.
    _unopened: tuple[tuple[_Body, str], ...] = ()

    def variable(self, initial: _Operand) -> Variable:
        """A value that can change. A float starts a float32, and an int an int32; for another dtype pass a `constant`."""
        return _base._variable(self, self.constant(_DType.bool, initial) if isinstance(initial, bool) else initial)

    def when(self, condition: Value | bool) -> _t.ContextManager[None]:
        """`with k.when(c):` runs its body in the threads where the condition holds."""
        if isinstance(condition, Variable):
            condition = condition.get()
        value = condition if isinstance(condition, Value) else self.constant(_DType.bool, condition)
        return self._branch(value, then=(_sys._getframe(1), value))

    def otherwise(self) -> _t.ContextManager[None]:
        """`with k.otherwise():` follows a `when`, and runs its body in the other threads."""
        frame = _sys._getframe(1)
        if self._last_branch is None or self._last_branch[0] is not frame or not _blocks.follows_a_with(frame):
            raise _errors.UsageError("`with k.otherwise():` must directly follow a `with k.when(c):` of its function.")
        return self._branch(~self._last_branch[1], then=None)

    def loop(self, begin: _Operand, end: _Operand | None = None, step: _Operand = 1) -> _abc.Iterator[Value]:
        """`for i in k.loop(...)` is a loop on the device, with the arguments of `range`. The step is positive."""
        check = _blocks.BodyCheck(_sys._getframe(1), is_loop=True)
        self._last_branch = None
        yield self._begin_loop(0, begin, step) if end is None else self._begin_loop(begin, end, step)
        check.close()
        self._end_loop()
        self._last_branch = None

    def loop_while(self, condition: _abc.Callable[[], Value | bool]) -> _t.ContextManager[None]:
        """`with k.loop_while(lambda: c):` runs its body for as long as the condition holds."""
        if not callable(condition):
            raise TypeError("the condition is computed before each pass: write `with k.loop_while(lambda: c):`.")

        def begin() -> None:
            self._last_branch = None
            self._begin_while()
            self._test_while(condition())

        def end() -> None:
            self._end_while()
            self._last_branch = None

        return self._body(_Body(begin, end, is_loop=True), _sys._getframe(1))

    def print(self, text: str, *values: _Operand) -> None:
        """Each thread that reaches it prints a line at the next wait. Each `{}` stands for one of the values."""
        self._print(text, values)

    def _branch(self, condition: Value, then: tuple[_types.FrameType, Value] | None) -> _Body:
        def begin() -> None:
            self._last_branch = None
            self._begin_branch(condition)

        def end() -> None:
            self._end_branch()
            self._last_branch = then

        return self._body(_Body(begin, end, is_loop=False), _sys._getframe(2))

    def _body(self, body: _Body, caller: _types.FrameType) -> _Body:
        waiting = [each for each in self._unopened if not each[0].is_opened]
        self._unopened = (*waiting, (body, f"{caller.f_code.co_filename}:{caller.f_lineno}"))
        return body

    def _finish(self) -> _Program:
        unopened, self._unopened = self._unopened, ()  # Each body holds this Builder.
        for body, place in unopened:
            if not body.is_opened:
                raise _errors.UsageError(f"{place}: a branch or a loop does nothing without `with`. Write `with k.when(c):`.")
        return super()._finish()
