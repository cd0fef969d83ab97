"""What a kernel's Python holds at one moment, and what it goes on to read."""

import collections
import dis
import functools
import inspect
import sys
import types
from collections.abc import Iterator

from ._core._lang import Value, Variable
from ._errors import UsageError

_DEEPEST = 3


@functools.lru_cache(maxsize=256)
def _mentions(code: types.CodeType) -> list[tuple[int, str, bool]]:
    """Of its own names, in order: where, which, and whether it is read. One instruction may have two."""
    found = []
    for instruction in dis.get_instructions(code):
        if instruction.opname.endswith(("FAST", "BORROW", "CHECK", "DEREF", "CLOSURE")):
            names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
            actions = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE", "DELETE")]
            found += [(instruction.offset, name, action == "LOAD") for name, action in zip(names, actions)]
    return found


def is_read_next(code: types.CodeType, position: int, name: str) -> bool:
    """Whether the code after that position reads the name before it binds it."""
    return next((reads for offset, own, reads in _mentions(code) if offset > position and own == name), False)


def _parts_of(holder: object) -> Iterator[tuple[str, object]]:
    """Its items or attributes, each with how Python writes the step to it."""
    if isinstance(holder, list | tuple | collections.deque):
        yield from ((f"[{at}]", item) for at, item in enumerate(holder))
    elif isinstance(holder, dict):
        yield from ((f"[{key!r}]", item) for key, item in holder.items())
    elif not isinstance(holder, type | types.ModuleType) and not type(holder).__module__.startswith("gizgpu"):
        slots = [name for base in type(holder).__mro__ if "__slots__" in vars(base)
                 for name, member in vars(base).items() if inspect.ismemberdescriptor(member)]
        attributes = {name: getattr(holder, name, None) for name in slots} | dict(getattr(holder, "__dict__", {}))
        yield from ((f".{name}", part) for name, part in attributes.items())


def numbers_in(holder: object, depth: int = _DEEPEST) -> Iterator[tuple[str, object]]:
    """The numbers and Values among its items and attributes, each with the way to it."""
    for step, part in _parts_of(holder):
        if isinstance(part, int | float | Value):
            yield step, part
        elif depth > 1:
            yield from ((step + way, number) for way, number in numbers_in(part, depth - 1))


def refuse_alias(variable: Variable, rebinds: bool, /) -> None:
    """Before it changes: `old = total` and `[k.variable(0)] * 2` make no copies, though with numbers they seem to."""
    frame = sys._getframe(1)
    code, bound = frame.f_code, dict(frame.f_locals)
    places = [f"`{name}`" for name, held in bound.items() if held is variable]
    later = [name for name, held in bound.items() if held is variable and is_read_next(code, frame.f_lasti, name)]
    # After `+=` the name that it changes is bound first, and so is not among those.
    if len(places) < 2 or len(later) < (1 if rebinds else 2):
        repeats = ([f"`{name}{way}`" for way, part in numbers_in(held) if part is variable] for name, held in bound.items())
        places = max(repeats, key=len, default=[])
    if len(places) > 1:
        raise UsageError(
            f"{code.co_filename}:{frame.f_lineno}: {places[0]} and {places[1]} are one variable, so both would change. "
            "Keep a value with `.get()`, or give each a `k.variable(...)` of its own."
        )
