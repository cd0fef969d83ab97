"""What a traced function can read from outside, as guards that tell when its trace is out of date.

The walk starts at the function and follows globals, closures, defaults, containers, and the attributes whose names occur
in any code that it has met. `_core._guards_hold` tests the guards.
"""

import collections
import contextvars
import dis
import enum
import functools
import inspect
import operator
import os
import sys
import threading
import types
import warnings
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Set
from typing import Any, TypeVar

# A dict, a key and its value; an object, an attribute's name and its value; or a function, None and what it returns.
Guard = tuple[Any, Any, Any]
_ABSENT = ...
_W = TypeVar("_W", bound="Walk")

_PLAIN = (type(None), type(...), int, float, complex, str, bytes, range, enum.Enum)
_CONTAINERS = (Mapping, MutableSequence, Set, collections.deque)
_HIDDEN_STATE = (Iterator, contextvars.ContextVar, threading.local)
# Their code is taken to give the same for the same arguments.
_LIBRARIES = sys.stdlib_module_names | {"gizgpu", "nanobind", "numpy", "torch", "_pytest"}
# But not that of these.
_CHANGEABLE = ("random", "_random", "secrets", "uuid", "time", "datetime", "numpy.random")
# Code with one of these may read attributes, or globals, that it does not name.
_READS_ANY_ATTRIBUTE = {"getattr", "hasattr", "vars", "__dict__", "asdict", "astuple", "attrgetter"}
_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_MOST_OBJECTS, _MOST_BYTES = 10_000, 65_536


class _UnwatchableError(Exception):
    """The function reaches something that can change unseen."""


def guards_for(function: Callable[..., Any], *others: object) -> tuple[Guard, ...]:
    """Guards for all that `function` and the `others` reach. If that cannot be watched, they warn and never hold."""
    try:
        return tuple(Walk.whole([function, *others]).guards.values())
    except _UnwatchableError as reason:
        warnings.warn(
            f"`{getattr(function, '__name__', function)}` reaches {reason}, which could change unseen, so it is traced "
            "at every call. Pass it what it needs as an argument, or in a plain variable.",
            RuntimeWarning,
            stacklevel=4,
        )
        return ((bool, None, True),)


def _module_of(thing: object) -> object:
    if isinstance(thing, types.ModuleType):
        return thing.__name__
    return getattr(thing if inspect.isroutine(thing) else type(thing), "__module__", None)


def _is_changeable(module_name: object) -> bool:
    return any(f"{module_name}.".startswith(f"{name}.") for name in _CHANGEABLE)


def _is_library(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> tuple[set[str], set[str], set[str]]:
    """The globals, the attributes and the modules that it and its inner functions load."""
    found: tuple[set[str], set[str], set[str]] = set(), set(), set()
    kinds = {"LOAD_GLOBAL": 0, "LOAD_NAME": 0, "IMPORT_NAME": 2}
    kinds |= dict.fromkeys(["LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"], 1)
    for instruction in dis.get_instructions(code):
        if instruction.opname in kinds:
            found[kinds[instruction.opname]].add(instruction.argval)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            for names, more in zip(found, _names_in(inner)):
                names |= more
    return found


def _items_of(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, Mapping) else list(container)


def _has_items(container: Any, items: list[Any]) -> bool:
    now = _items_of(container)
    if len(now) != len(items):
        return False
    # Some containers, such as os.environ, make their items afresh.
    return all(map(operator.is_, now, items)) or all(
        a is b or (type(a) is type(b) and isinstance(a, _PLAIN) and repr(a) == repr(b)) for a, b in zip(now, items)
    )


class Walk:
    def __init__(self, names: set[str]) -> None:
        self.names = set(names)
        self.guards: dict[tuple[int, object], Guard] = {}
        self._seen: dict[int, object] = {}
        self._waiting: list[object] = []

    @classmethod
    def whole(cls: type[_W], roots: list[object]) -> _W:
        """Code that is met late may name attributes of what was met before, so it goes round until there is no new name."""
        walk = cls({"__wrapped__"})
        while True:
            names = set(walk.names)
            walk.visit_all(roots)
            if walk.names == names:
                return walk
            walk = cls(walk.names)

    def meet_unwatchable(self, what: str) -> None:
        raise _UnwatchableError(what)

    def meet_container(self, container: Any, items: list[Any]) -> None:
        self.guards[id(container), None] = (lambda: _has_items(container, items), None, True)

    def meet_inherited(self, thing: object, name: str) -> None:
        """An attribute of its class, which the instance could come to hide."""
        self._watch_item(vars(thing), name)

    def visit_all(self, roots: list[object]) -> None:
        self._waiting += roots
        while self._waiting:
            thing = self._waiting.pop()
            if isinstance(thing, _PLAIN) or id(thing) in self._seen:
                continue
            self._seen[id(thing)] = thing
            if len(self._seen) + len(self._waiting) > _MOST_OBJECTS:
                self.meet_unwatchable(f"over {_MOST_OBJECTS} objects")
            self._visit(thing)

    def _visit(self, thing: Any) -> None:
        home = _module_of(thing)
        if _is_changeable(home):
            self.meet_unwatchable(f"`{home}`")
        elif thing is os.getenv or (thing is os and "getenv" in self.names):
            self._waiting.append(os.environ)
        elif isinstance(thing, types.FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, types.ModuleType):
            self._visit_module(thing)
        elif isinstance(thing, types.MethodType):
            self._waiting += [thing.__func__, thing.__self__]
        elif isinstance(thing, types.BuiltinMethodType):
            self._waiting += [] if isinstance(thing.__self__, types.ModuleType) else [thing.__self__]
        elif isinstance(thing, functools.partial):
            self._waiting += [thing.func, thing.args, thing.keywords]
        elif isinstance(thing, type):
            self._visit_class(thing, is_called=True)
        else:
            self._visit_contents(thing)
            self._visit_instance(thing)

    def _watch_item(self, holder: dict[str, Any], key: str) -> None:
        self.guards[id(holder), key] = (holder, key, holder.get(key, _ABSENT))
        self._waiting.append(holder.get(key))

    def _watch_attribute(self, holder: object, name: str) -> None:
        value = getattr(holder, name, _ABSENT)
        if getattr(holder, name, _ABSENT) is not value:
            return self.meet_unwatchable(f"the computed attribute `{name}`")
        self.guards[id(holder), name] = (holder, name, value)
        self._waiting.append(value)

    def _watch_for_new_names(self, holder: object) -> None:
        if self.names & _READS_ANY_ATTRIBUTE:
            count = len(vars(holder))
            self.guards[id(holder), len] = (lambda: len(vars(holder)) == count, None, True)

    def _wanted(self, namespace: Mapping[str, Any]) -> list[str]:
        if self.names & _READS_ANY_ATTRIBUTE:
            return [name for name in namespace if name in self.names or not name.startswith("__")]
        return [name for name in self.names if name in namespace]

    def _visit_function(self, function: types.FunctionType) -> None:
        for cell in function.__closure__ or ():
            try:
                self._watch_attribute(cell, "cell_contents")
            except ValueError:
                self.guards[id(cell), "cell_contents"] = (cell, "cell_contents", _ABSENT)
        for name in self._wanted(vars(function)):
            self._watch_attribute(function, name)
        if _is_library(function.__globals__.get("__name__")):
            return
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, name) is not None:
                self._watch_attribute(function, name)
        loaded, attributes, imported = _names_in(function.__code__)
        self.names |= attributes | (loaded & _READS_ANY_ATTRIBUTE)
        if loaded & _READS_ANY_GLOBAL:
            self.meet_unwatchable(f"`{min(loaded & _READS_ANY_GLOBAL)}`")
        for name in loaded:
            self._watch_item(function.__globals__, name)
        # A relative import has only the end of its module's name.
        parts = str(function.__globals__.get("__package__") or "").split(".")
        for name in imported:
            for count in range(len(parts) + 1):
                self._waiting.append(sys.modules.get(".".join([*parts[:count], name]).strip(".")))

    def _visit_module(self, module: types.ModuleType) -> None:
        if not _is_library(module.__name__):
            self._watch_for_new_names(module)
            for name in self._wanted(vars(module)):
                self._watch_item(vars(module), name)
        elif not module.__name__.startswith("gizgpu"):
            self._waiting += [value for name, value in vars(module).items() if name in self.names and not callable(value)]

    def _visit_class(self, cls: type, *, is_called: bool) -> None:
        for base in cls.__mro__:
            if _is_library(base.__module__):
                continue
            self._watch_for_new_names(base)
            unused = {"__repr__"} if is_called else {"__repr__", "__init__", "__post_init__"}
            special = [name for name, value in vars(base).items() if name.startswith("__") and inspect.isfunction(value)]
            for name in {*self._wanted(vars(base)), *special} - unused - {"__dict__"}:
                member = vars(base)[name]
                if isinstance(member, classmethod):
                    self._waiting += [member.__func__, cls]
                elif isinstance(member, property):
                    self._waiting.append(member.fget)
                elif isinstance(member, functools.cached_property):
                    self._waiting.append(member.func)
                elif not inspect.isdatadescriptor(member):
                    self._watch_attribute(cls, name)
                    self._watch_attribute(base, name)

    def _visit_contents(self, thing: Any) -> None:
        if isinstance(thing, tuple | frozenset):
            self._waiting += thing
        elif isinstance(thing, _CONTAINERS):
            items = _items_of(thing)
            self.meet_container(thing, items)
            self._waiting += items
        elif hasattr(type(thing), "__array_interface__") and not thing.dtype.hasobject and thing.nbytes <= _MOST_BYTES:
            content = thing.shape, thing.dtype, thing.tobytes()
            self.guards[id(thing), None] = (lambda: (thing.shape, thing.dtype, thing.tobytes()) == content, None, True)
        elif isinstance(thing, _HIDDEN_STATE) or hasattr(type(thing), "__dlpack__"):
            self.meet_unwatchable(f"a {type(thing).__name__}")

    def _visit_instance(self, thing: object) -> None:
        cls = type(thing)
        own = getattr(thing, "__dict__", {})
        if cls.__module__.startswith("gizgpu"):
            self._waiting.append(own.get("__wrapped__"))
            return
        self._visit_class(cls, is_called=False)
        slots = {name: 0 for base in cls.__mro__ for name, member in vars(base).items() if inspect.ismemberdescriptor(member)}
        names = self._wanted(own) + ([] if _is_library(cls.__module__) else self._wanted(slots))
        if hasattr(cls, "__getattr__"):
            names += [name for name in self.names if not hasattr(cls, name) and hasattr(thing, name)]
        for name in names:
            self._watch_attribute(thing, name)
        if isinstance(own, dict) and hasattr(thing, "__dict__"):
            self._watch_for_new_names(thing)
            for name in self.names:
                if name not in own and hasattr(cls, name):
                    self.meet_inherited(thing, name)
