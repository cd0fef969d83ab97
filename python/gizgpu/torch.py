"""Kernels, and functions of arrays, as PyTorch's custom operators.

They run in PyTorch's current stream with no wait, and work under autograd, `torch.compile` and CUDA graphs. A rule is a
function that names, as its own parameters, those values of a call that it needs.
"""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from . import _core, _rules
from ._core import Array, DType
from ._errors import UnavailableError
from ._kernel import Kernel, Parameter, without_none
from .lang import _Role

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise UnavailableError(f"gizgpu.torch needs DLPack's C exchange API, which PyTorch {torch.__version__} lacks. Upgrade it.")

__all__ = ["function_op", "kernel_op"]

_CONSTANT_TYPES = {int: "int", float: "float", bool: "bool", str: "str"}
_WIDEST_VECTOR_BYTES = 16


class _Argument(NamedTuple):
    """One of an operator's, with its type in PyTorch's schema."""

    name: str
    type: str
    default: Any = inspect.Parameter.empty

    def __str__(self) -> str:
        return f"{self.type} {self.name}" + ("" if self.default is inspect.Parameter.empty else f"={self.default!r}")


def kernel_op(
    name: str,
    kernel: Kernel,
    /,
    derive: Mapping[str, Callable[..., Any]] | None = None,
    *,
    backward: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """The operator `name`, such as "mine::swish", which launches a kernel that has a rule for its `blocks`.

    It takes the kernel's parameters but for the derived and the tuned ones. It returns the derived Outputs, and writes
    the others in place. An Input is copied only if it is strided, or starts off 16 bytes.

    Args:
        derive: Rules, in order, for parameters that follow from others: `{"y": lambda x: torch.empty_like(x)}`.
        backward: It takes each result's gradient, and then names the parameters that it needs, results included. It
            returns the gradient of each tensor that the operator takes, or None for it.
    """
    rules = dict(derive or {})
    if strangers := rules.keys() - {parameter.name for parameter in kernel.parameters}:
        raise TypeError(f"{name}: `derive` names `{min(strangers)}`, which is no parameter of the kernel.")
    taken = [each for each in kernel.parameters if each.name not in rules and not _is_left_to_kernel(each)]
    arguments = [_Argument(each.name, _schema_type(name, each), each.default) for each in taken]
    inputs = [each.name for each in taken if each.role in (_Role.input, _Role.early_input)]
    results = [each.name for each in kernel.parameters if each.role is _Role.output and each.name in rules]
    known = [argument.name for argument in arguments]
    steps = []
    for derived, rule in rules.items():
        steps.append((derived, rule, _rules.names_wanted(rule, known, f"`{derived}`")))
        known = [*known, derived]

    def complete(given: Sequence[Any], prepare: Callable[[torch.Tensor], torch.Tensor]) -> dict[str, Any]:
        values = _by_name(arguments, given)
        for each in inputs:
            values[each] = None if values[each] is None else prepare(values[each])
        for derived, rule, wanted in steps:
            values[derived] = rule(*[values[each] for each in wanted])
        return values

    def run(*given: Any) -> Any:
        values = complete(given, _dense_and_aligned)
        kernel(**values)
        return _as_returned([values[each] for each in results])

    def fake(*given: Any) -> Any:
        values = complete(given, torch.Tensor.contiguous)
        return _as_returned([values[each] for each in results])

    return _register(name, arguments, results, run, fake, backward)


def function_op(
    name: str,
    function: Callable[..., Any],
    /,
    results: Callable[..., Any],
    *,
    backward: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """The operator `name`, which calls a function of arrays and numbers, as its annotations say.

    The function gets read-only views that end with the call. It returns an array, or the tuple that is annotated. A
    result is copied only if it is strided, or shares memory with another or with an argument.

    Args:
        results: A rule for empty tensors with the results' shapes and dtypes: `lambda x: torch.empty_like(x)`.
        backward: It takes each result's gradient, and then names the parameters that it needs, or `result` (`result0`
            and so on for several). It returns the gradient of each tensor that the operator takes, or None for it.
    """
    signature = inspect.signature(function, eval_str=True)
    arguments = [_Argument(each.name, _function_type(name, each), each.default) for each in signature.parameters.values()]
    count = len(typing.get_args(signature.return_annotation))
    names = [f"result{at}" for at in range(count)] or ["result"]
    wanted = _rules.names_wanted(results, [argument.name for argument in arguments], "`results`")

    def run(*given: Any) -> Any:
        tensors = _core._call_with_arrays(function, tuple(_by_name(arguments, given).values()))
        if len(tensors) != len(names):
            raise TypeError(f"{name}: its function returned {len(tensors)} arrays, but is annotated with {len(names)}.")
        return _as_returned(tensors)

    def fake(*given: Any) -> Any:
        values = _by_name(arguments, given)
        made = results(*[values[each] for each in wanted])
        return _as_returned([each.new_empty(each.shape) for each in ([made] if isinstance(made, torch.Tensor) else made)])

    # Its results lie in our pool, and the graphs of `torch.compile` want all their memory in PyTorch's.
    return _register(name, arguments, names, run, fake, backward, tags=[torch.Tag.cudagraph_unsafe])


def _is_left_to_kernel(parameter: Parameter) -> bool:
    """Whether it is tuned, or has a default of a type that no schema can hold."""
    if parameter.role is not _Role.constant or parameter.default is inspect.Parameter.empty:
        return False
    return parameter.default is ... or parameter.constant_type not in _CONSTANT_TYPES


def _schema_type(operator: str, parameter: Parameter) -> str:
    mark = "?" if parameter.is_optional else ""
    if parameter.role is _Role.output:
        return f"Tensor({parameter.name}!){mark}"
    if parameter.role in (_Role.input, _Role.early_input):
        return "Tensor" + mark
    if parameter.dtype is not None:
        return ("bool" if parameter.dtype is DType.bool else "float" if "float" in parameter.dtype.name else "SymInt") + mark
    if parameter.constant_type in _CONSTANT_TYPES:
        return _CONSTANT_TYPES[parameter.constant_type] + mark
    raise TypeError(
        f"{operator}: PyTorch needs the type of `{parameter.name}`. Annotate it, as with lang.Input, lang.Float32 or "
        "lang.Constant[int], or derive it."
    )


def _function_type(operator: str, parameter: inspect.Parameter) -> str:
    kind, is_optional = without_none(parameter.annotation)
    types = _CONSTANT_TYPES | {int: "SymInt", Array: "Tensor"}
    if kind not in types or parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
        raise TypeError(f"{operator}: `{parameter}` must be positional, and annotated as Array, int, float, bool or str.")
    return types[kind] + ("?" if is_optional else "")


def _by_name(arguments: Sequence[_Argument], given: Sequence[Any]) -> dict[str, Any]:
    """PyTorch leaves out the last arguments where they have their defaults."""
    return {each.name: given[at] if at < len(given) else each.default for at, each in enumerate(arguments)}


def _as_returned(tensors: Sequence[torch.Tensor]) -> Any:
    return tuple(tensors) if len(tensors) > 1 else tensors[0] if tensors else None


def _dense_and_aligned(tensor: torch.Tensor) -> torch.Tensor:
    dense = tensor.contiguous()
    return dense.clone() if dense.data_ptr() % _WIDEST_VECTOR_BYTES else dense


def _register(
    name: str,
    arguments: list[_Argument],
    results: list[str],
    run: Callable[..., Any],
    fake: Callable[..., Any],
    backward: Callable[..., Any] | None,
    tags: Sequence[torch.Tag] = (),
) -> Callable[..., Any]:
    returns = "Tensor" if len(results) == 1 else f"({', '.join('Tensor' for _ in results)})"
    operator = torch.library.custom_op(
        name,
        run,
        mutates_args=[argument.name for argument in arguments if "!" in argument.type],
        schema=f"({', '.join(map(str, arguments))}) -> {returns}",
        tags=tags,
    )
    operator.register_fake(fake)
    if backward is not None:
        _register_backward(name, operator, arguments, results, backward)
    return typing.cast("Callable[..., Any]", operator)


def _register_backward(
    name: str, operator: Any, arguments: list[_Argument], results: list[str], backward: Callable[..., Any]
) -> None:
    wanted = _rules.names_wanted(backward, [each.name for each in arguments] + results, "`backward`", len(results))
    tensors = [each.name for each in arguments if each.type.startswith("Tensor")]
    saved = [each for each in wanted if each in tensors or each in results]

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        values = _by_name(arguments, inputs) | dict(zip(results, output if len(results) > 1 else [output]))
        ctx.save_for_backward(*[values[each] for each in saved])
        ctx.numbers = {each: values[each] for each in wanted if each not in saved}

    def of_all_arguments(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        values = ctx.numbers | dict(zip(saved, ctx.saved_tensors))
        found = backward(*gradients, *[values[each] for each in wanted])
        found = found if isinstance(found, tuple | list) else [found]
        if len(found) != len(tensors):
            raise TypeError(f"{name}: `backward` gave {len(found)} gradients, but must give those of: {', '.join(tensors)}.")
        by_name = dict(zip(tensors, found))
        return tuple(by_name.get(each.name) for each in arguments[: len(ctx.needs_input_grad)])

    operator.register_autograd(of_all_arguments, setup_context=setup_context)
