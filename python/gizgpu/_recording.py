"""Work that a replay could not repeat, since it reads an array and then puts another in its place.

The core sees that only when the old array dies. So this notes what each name, attribute and container that the work can
reach holds before, and gives that back if the recording fails.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, MutableMapping, MutableSequence
from typing import Any, NamedTuple

from . import _core, _guards
from ._core import Array
from ._errors import UsageError

_DEEPEST = 3


class _Place(NamedTuple):
    name: str
    before: Any
    now: Any
    put_back: Callable[[], None]


def _arrays_in(thing: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Array]]:
    """Those of a state such as `(h, c)`, each with the way to it."""
    if isinstance(thing, Array):
        yield path, thing
    elif len(path) < _DEEPEST:
        members = getattr(thing, "__dict__", {}) if not isinstance(thing, Mapping) else thing
        for key, part in enumerate(thing) if isinstance(thing, tuple | MutableSequence) else members.items():
            yield from _arrays_in(part, (*path, key))


def _refill(container: Any, content: Any) -> None:
    container.clear()
    (container.update if isinstance(container, MutableMapping) else container.extend)(content)


def _differs(container: Any, content: Any) -> bool:
    if isinstance(container, Mapping):
        return any(container.get(key) is not value for key, value in content.items())
    return len(container) < len(content) or any(map(operator.is_not, container, content))


class _Places(_guards.Walk):
    def __init__(self, names: set[str]) -> None:
        super().__init__(names)
        self._containers: list[tuple[Any, Any]] = []

    def meet_unwatchable(self, what: str) -> None:
        """Only arrays' places matter here."""

    def meet_container(self, container: Any, items: list[Any]) -> None:
        if isinstance(container, MutableMapping | MutableSequence):
            self._containers.append((container, dict(container) if isinstance(container, Mapping) else items))

    def meet_inherited(self, thing: object, name: str) -> None:
        if any(_arrays_in(inspect.getattr_static(thing, name))):
            self._watch_attribute(thing, name)

    def changed(self) -> Iterator[_Place]:
        for container, content in self._containers:
            if _differs(container, content):
                yield _Place(f"an item of a {type(container).__name__}", content, container,
                             functools.partial(_refill, container, content))
        for owner, name, before in self.guards.values():
            is_item = isinstance(owner, dict)
            if name is not None and (now := owner.get(name) if is_item else _attribute(owner, name)) is not before:
                put_back = functools.partial(operator.setitem if is_item else setattr, owner, name, before)
                yield _Place("a variable" if name == "cell_contents" else f"`{name}`", before, now, put_back)


def _attribute(owner: object, name: str) -> Any:
    try:
        return getattr(owner, name)
    except (AttributeError, ValueError):  # The second is an empty cell's.
        return None


def call_watched(work: Callable[[], Any]) -> Any:
    places = _Places.whole([work])
    try:
        result = work()
        for place in places.changed():
            now = dict(_arrays_in(place.now))
            if any(now.get(path) is not array and _core._was_read(array) for path, array in _arrays_in(place.before)):
                raise UsageError(
                    f"record: the work reads the array in {place.name} and then replaces it, as `p = p + 1` or a swap "
                    "does, but each replay would start from the old one. Write in place, as with `p[...] = p + 1`."
                )
        return result
    except BaseException:
        # The new arrays will never be computed.
        for place in list(places.changed()):
            if any(_arrays_in(place.before)):
                place.put_back()
        raise
