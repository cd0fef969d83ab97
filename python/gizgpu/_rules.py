"""Rules: functions that name, as their own parameters, those values of a call that they need."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any


def names_wanted(rule: Callable[..., Any], offered: Collection[str], purpose: str, skipped: int = 0) -> list[str]:
    """Its parameters after the first `skipped`, up to any that has a default and is not offered."""
    try:
        parameters = list(inspect.signature(rule).parameters.values())[skipped:]
    except ValueError:
        raise TypeError(f"the rule for {purpose} has no named parameters. Wrap it in a lambda.") from None
    names = []
    for parameter in parameters:
        if parameter.name not in offered and parameter.default is not parameter.empty:
            break
        if parameter.name not in offered or parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
            raise TypeError(f"the rule for {purpose} takes `{parameter}`, but can take only: {', '.join(offered)}.")
        names.append(parameter.name)
    return names


def apply(rule: Any, values: Mapping[str, Any], purpose: str) -> Any:
    """Anything but a function stands for itself."""
    return rule(*[values[name] for name in names_wanted(rule, values, purpose)]) if callable(rule) else rule
