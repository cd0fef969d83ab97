"""Kernels: tracing one for its arguments, and its choices for the tuner. `_core._launch` finds and runs the results."""

import dis
import functools
import inspect
import itertools
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _core, _guards, _rules, lang
from ._core import DType, Gpu, Program, Target, _launch
from ._errors import UsageError
from .lang import _Role

Sizes = int | Sequence[int]
Choices = Mapping[str, Iterable[Any] | Callable[..., Iterable[Any]]]

_NUMBERS = {bool: DType.bool, int: DType.int32, float: DType.float32}
# What a tuned parameter has in a call, until the tuner chooses.
_TUNED = ...
_MOST_VARIANTS = 1024


class Parameter(NamedTuple):
    """What a parameter's annotation says."""

    name: str
    default: Any
    role: _Role | None = None
    dtype: DType | None = None
    # The type of a Constant, if it has one.
    constant_type: Any = None
    is_optional: bool = False


class _Variant(NamedTuple):
    compiled: _core._Compiled
    guards: tuple[_guards.Guard, ...]
    blocks: Sizes | Callable[..., Sizes] | None
    # For each parameter of that rule: the position of an argument, or a value in a tuple.
    places: tuple[int | tuple[Any], ...]


def without_none(annotation: Any) -> tuple[Any, bool]:
    """`T` and True for `T | None`."""
    kinds = typing.get_args(annotation) if typing.get_origin(annotation) in (typing.Union, types.UnionType) else ()
    others = [kind for kind in kinds if kind is not type(None)]
    return (others[0], True) if len(others) == 1 else (annotation, False)


def _read(declared: inspect.Parameter) -> Parameter:
    annotation, is_optional = without_none(declared.annotation)
    kind, *marks = typing.get_args(annotation) if typing.get_origin(annotation) is typing.Annotated else [annotation]
    parameter = Parameter(declared.name, declared.default, is_optional=is_optional)
    for mark in [*marks, _NUMBERS.get(kind, kind)]:
        if isinstance(mark, _Role):
            return parameter._replace(role=mark, constant_type=kind)
        if isinstance(mark, DType):
            return parameter._replace(dtype=mark)
    return parameter


def _is_overwritten(function: Callable[..., None], name: str) -> bool:
    """Whether its code binds the name before it ever reads it."""
    for instruction in dis.get_instructions(function) if inspect.isfunction(function) else ():
        # From Python 3.13 one instruction may take two names, as STORE_FAST_LOAD_FAST does.
        names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        for action, taken in zip(re.findall("(LOAD|STORE)_(?:FAST|DEREF|CLOSURE)", instruction.opname), names):
            if taken == name:
                return bool(action == "STORE")
    return False


class Kernel:
    """A function under `gizgpu.kernel`. `kernel[blocks](...)` queues it, and so does `kernel(...)` if it has a rule."""

    __name__: str
    __qualname__: str

    def __init__(
        self,
        function: Callable[..., None],
        threads: Sizes | Callable[..., Sizes],
        blocks: Sizes | Callable[..., Sizes] | None,
        tune: Choices,
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self._threads, self._blocks = function, threads, blocks
        self._tune = {name: choices if callable(choices) else tuple(choices) for name, choices in tune.items()}
        declared = list(inspect.signature(function, eval_str=True).parameters.values())
        if not declared or any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in declared):
            raise TypeError(f"{self.__name__}: a kernel takes a lang.Builder and then named parameters, with no `*args`.")
        declared = [each.replace(default=_TUNED) if each.name in tune else each for each in declared[1:]]
        self.parameters = tuple(map(_read, declared))
        constants = {each.name for each in self.parameters if each.role is _Role.constant}
        if strangers := tune.keys() - constants:
            raise TypeError(f"{self.__name__}: `tune` names `{min(strangers)}`, which is no lang.Constant of the kernel.")

        for each in self.parameters:
            if each.role is _Role.output and _is_overwritten(function, each.name):
                raise TypeError(f"{self.__name__}: `{each.name} = ...` only rebinds the name. Store with `{each.name}[i] = ...`.")

        self._names = [each.name for each in declared]
        self._positional = sum(each.kind is not each.KEYWORD_ONLY for each in declared)
        # For each number of positional arguments: the other parameters' defaults, and those that have none.
        rests = [declared[count:] for count in range(self._positional + 1)]
        self._defaults = [{each.name: each.default for each in rest} for rest in rests]
        self._required = [{each.name for each in rest if each.default is each.empty} for rest in rests]
        self._complete_count = len(declared) if self._positional == len(declared) else -1
        self._signature = _core._Signature(self.__name__, [(name, name in constants) for name in self._names])
        self._variants: dict[Any, Any] = {}

    def __call__(self, /, *arguments: Any, **keywords: Any) -> None:
        if keywords or len(arguments) != self._complete_count:
            arguments = self._complete(arguments, keywords)
        _launch(self, self._signature, self._variants, None, arguments)

    def __getitem__(self, blocks: Sizes) -> Callable[..., None]:
        """The kernel on so many workgroups, along up to three axes."""
        return types.MethodType(self._launch_on, blocks)  # The cheapest way to bind an argument.

    def _launch_on(self, blocks: Sizes, /, *arguments: Any, **keywords: Any) -> None:
        if keywords or len(arguments) != self._complete_count:
            arguments = self._complete(arguments, keywords)
        _launch(self, self._signature, self._variants, blocks, arguments)

    __iter__ = None

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<kernel {self.__qualname__}>"

    def trace(self, /, *arguments: Any, target: Target | str | None = None, **keywords: Any) -> Program:
        """Its program, for `listing` or `gizgpu.emit`. A dtype stands for each tensor, and for each annotated number."""
        if target is None:
            target = _core.default_device().target
        described = [
            argument
            if parameter.role is _Role.constant or argument is None
            else _core._ArgumentType(argument, parameter.dtype is None)
            if isinstance(argument, DType)
            else _core._ArgumentType(_NUMBERS[type(argument)], False)
            for parameter, argument in zip(self.parameters, self._complete(arguments, keywords))
        ]
        return self._trace(_core.describe(target) if isinstance(target, str) else target, described)

    def _complete(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        count = len(arguments)
        if count > self._positional:
            raise TypeError(f"{self.__name__}: it takes {self._positional} positional arguments, but was given {count}.")
        rest = self._defaults[count] | keywords
        if len(rest) != len(self._defaults[count]):
            stranger = min(keywords.keys() - self._defaults[count].keys())
            raise TypeError(f"{self.__name__}: `{stranger}` is given twice, or is none of its parameters.")
        if not self._required[count] <= keywords.keys():
            raise TypeError(f"{self.__name__}: `{min(self._required[count] - keywords.keys())}` is missing.")
        return (*arguments, *rest.values())

    def _declare(self, k: lang.Builder, parameter: Parameter, argument: Any) -> Any:
        if not isinstance(argument, _core._ArgumentType):
            if argument is _TUNED:
                raise TypeError(f"{self.__name__}: `{parameter.name}` is tuned only in a launch. Give it a value.")
            return argument
        if argument.is_tensor and parameter.dtype is None:
            declare = {_Role.output: k._output, _Role.early_input: k._early_input}.get(parameter.role or _Role.input, k._input)
            return declare(argument.dtype)
        if not argument.is_tensor and parameter.role is None:
            return k._scalar(argument.dtype if parameter.dtype is None else parameter.dtype)
        given, taken = ("a tensor", "a number") if parameter.role is None else ("a number", parameter.role.value)
        raise TypeError(f"{self.__name__}: `{parameter.name}` is {taken}, but was given {given}.")

    def _trace(self, target: Target, described: list[Any]) -> Program:
        threads = _rules.apply(self._threads, {"target": target} | dict(zip(self._names, described)), "`threads`")
        k = lang.Builder(self.__name__, threads, target)
        values = [self._declare(k, parameter, argument) for parameter, argument in zip(self.parameters, described)]
        keywords = dict(zip(self._names[self._positional :], values[self._positional :]))
        returned: object = self._function(k, *values[: self._positional], **keywords)
        if returned is not None:
            raise UsageError(f"{self.__name__}: a kernel returns nothing. Store its results in a lang.Output.")
        return k._finish()

    def _specialize(self, key: object, gpu: Gpu, described: list[Any]) -> _Variant:
        program = self._trace(gpu.target, described)
        constants = [argument for argument in described if not isinstance(argument, _core._ArgumentType)]
        guards = _guards.guards_for(self._function, self._threads, *constants)
        compiled = _core._Compiled(gpu, program)
        offered: dict[str, int | tuple[Any]] = {
            "target": (gpu.target,),
            "threads": (program.threads,),
            "slots": (compiled.slots(gpu) or gpu.target.compute_units,),
        }
        offered |= {name: position for position, name in enumerate(self._names)}
        wanted = _rules.names_wanted(self._blocks, offered, "`blocks`") if callable(self._blocks) else []
        if len(self._variants) >= _MOST_VARIANTS:
            self._variants.clear()
        variant = self._variants[key] = _Variant(compiled, guards, self._blocks, tuple(offered[name] for name in wanted))
        return variant

    def _candidates(self, gpu: Gpu, described: list[Any]) -> tuple[str, list[tuple[Any, ...]]]:
        """The tuning's key, less the sizes, and each choice of the arguments that are left to the tuner."""
        given = {name: argument for name, argument in zip(self._names, described) if argument is not _TUNED}
        ranges = [
            list(_rules.apply(self._tune.get(name, ()), {"target": gpu.target} | given, f"`{name}`"))
            for name in self._names
            if name not in given
        ]
        if not all(ranges):
            raise UsageError(f"{self.__name__}: `tune` has no choice for one of its constants on {gpu.kind}:{gpu.arch}.")
        # A winner is stored by its place, so the key has the choices too.
        words = [f"python.{self.__module__}.{self.__qualname__}", *map(_in_key, given.values())]
        return " ".join(words + [_in_key(choice) for choices in ranges for choice in choices]), list(itertools.product(*ranges))


def _in_key(argument: Any) -> str:
    """It is the same in the next process, unless a `repr` has an address."""
    if isinstance(argument, _core._ArgumentType):
        return str(argument.dtype.name)
    return str(getattr(argument, "__qualname__", None) or " ".join(repr(argument).split()))


@typing.overload
def kernel(function: Callable[..., None], /) -> Kernel: ...
@typing.overload
def kernel(
    *, threads: Sizes | Callable[..., Sizes] = ..., blocks: Sizes | Callable[..., Sizes] = ..., tune: Choices = ...
) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(
    function: Callable[..., None] | None = None,
    /,
    *,
    threads: Sizes | Callable[..., Sizes] = 256,
    blocks: Sizes | Callable[..., Sizes] | None = None,
    tune: Choices | None = None,
) -> Any:
    """Makes a Kernel of a function that takes a `lang.Builder`, and then tensors, numbers and constants.

    It is traced for each device, set of dtypes and set of constants, and again when a global or a closure that it
    reaches has changed. A rule is a function that names those of the kernel's parameters that it needs, or `target`.

    Args:
        threads: The size of a workgroup, along up to three axes; or a rule, which sees constants and dtypes.
        blocks: The workgroups of a plain call; or a rule, which sees the arguments and may also take `threads`, and
            `slots`, the number that run at once.
        tune: For some constants, the choices or a rule for them. A call that leaves them out takes the fastest.
    """
    make = functools.partial(Kernel, threads=threads, blocks=blocks, tune=tune or {})
    return make if function is None else make(function)
