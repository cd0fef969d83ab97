"""What a kernel's Python holds at one moment, and what it goes on to read."""

import collections
import dis
import functools
import inspect
import sys
import types
import zlib
from collections.abc import Iterator

from ._core._lang import Value, Variable
from ._errors import UsageError

# An object's attributes may lead to most of the program.
_DEEPEST_OBJECT = 3
_LARGEST_ARRAY = 1 << 20
_CONTAINERS = (list, tuple, collections.deque, dict)
_TIDYING = ("POP_TOP", "POP_EXCEPT", "POP_BLOCK", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "CACHE")
_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "JUMP_ABSOLUTE")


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


def jumps_out_of_with(frame: types.FrameType) -> bool:
    """Asked in `__exit__`: whether the frame goes on elsewhere than it would after an exception that was swallowed."""
    code = list(dis.get_instructions(frame.f_code))
    places = {instruction.offset: at for at, instruction in enumerate(code)}

    def next_work(at: int) -> tuple[str, object]:
        while code[at].opname in _TIDYING + _JUMPS:
            at = places[code[at].argval] if code[at].opname in _JUMPS else at + 1
        return code[at].opname, code[at].argval

    handlers = (code[at:] for at, instruction in enumerate(code) if instruction.opname == "WITH_EXCEPT_START")
    tests = (next(step for step in handler if step.opname.startswith("POP_JUMP")) for handler in handlers)
    ends = [next_work(places[test.argval]) for test in tests if _line_at(frame.f_code, test.offset) == frame.f_lineno]
    return bool(ends) and next_work(next(at for offset, at in places.items() if offset > frame.f_lasti)) not in ends


def first_name_on_line(frame: types.FrameType) -> str | None:
    """That the frame's line reads."""
    reads = (step for step in dis.get_instructions(frame.f_code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FAST"))
    return next((step.argval for step in reads if _line_at(frame.f_code, step.offset) == frame.f_lineno), None)


def _line_at(code: types.CodeType, offset: int) -> int | None:
    return next(line for start, end, line in code.co_lines() if start <= offset < end)


def _parts_of(holder: object) -> Iterator[tuple[str, object]]:
    """Its items or attributes, each with how Python writes the step to it."""
    if isinstance(holder, list | tuple | collections.deque):
        yield from ((f"[{at}]", item) for at, item in enumerate(holder))
    elif isinstance(holder, dict):
        yield from ((f"[{key!r}]", item) for key, item in holder.items())
    elif (numpy := sys.modules.get("numpy")) is not None and isinstance(holder, numpy.ndarray):
        if holder.size <= _LARGEST_ARRAY:
            yield "[...]", holder.tolist() if holder.dtype.hasobject else zlib.crc32(holder.tobytes())
    elif not isinstance(holder, type | types.ModuleType) and not type(holder).__module__.startswith("gizgpu"):
        slots = [name for base in type(holder).__mro__ if "__slots__" in vars(base)
                 for name, member in vars(base).items() if inspect.ismemberdescriptor(member)]
        attributes = {name: getattr(holder, name, None) for name in slots} | dict(getattr(holder, "__dict__", {}))
        yield from ((f".{name}", part) for name, part in attributes.items())


def numbers_in(holder: object, outer: tuple[object, ...] = ()) -> Iterator[tuple[str, object]]:
    """The numbers and Values among its items and attributes, each with the way to it."""
    objects = sum(not isinstance(each, _CONTAINERS) for each in (*outer, holder))
    if objects > _DEEPEST_OBJECT or any(each is holder for each in outer):
        return
    for step, part in _parts_of(holder):
        if isinstance(part, int | float | Value):
            yield step, part
        else:
            yield from ((step + way, number) for way, number in numbers_in(part, (*outer, holder)))


def differ(before: object, after: object) -> bool:
    """Two that `numbers_in` gave."""
    return before is not after and (isinstance(before, Value) or isinstance(after, Value) or before != after)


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
