"""Python that would not mean what it says in the body of a device's branch or loop.

Such a body runs once, while the kernel is traced. So a `return` in it would drop the rest of the kernel, and a name that
it rebinds would keep the new value whatever the condition. Both show in the source, and where that cannot be had, in
the frame and its bytecode.
"""

import ast
import functools
import itertools
import linecache
import types
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from . import _frames
from ._errors import UsageError

_Block = ast.With | ast.For
_Path = list[ast.AST]
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_COUNTERS = ("enumerate", "zip")
_ON_THE_DEVICE = {
    ast.Return: ("return", "Call `k.exit()` to leave the kernel, or carry a helper's result out in a `k.variable`"),
    ast.Break: ("break", "Call `k.break_loop()`"),
    ast.Continue: ("continue", "Call `k.continue_loop()`"),
}


class _Findings(NamedTuple):
    jump: ast.stmt | None = None
    # Of the names that the body binds: those that it reads first, and those that are read after it.
    read_first: frozenset[str] = frozenset()
    read_later: frozenset[str] = frozenset()
    # All that it binds. None if the source is not known.
    stored: frozenset[str] | None = None
    # The function of Python's own, if any, through which a `for` takes the loop.
    counter: str | None = None


class BodyCheck:
    """Made as a body opens, in the frame that has its `with` or `for`."""

    def __init__(self, frame: types.FrameType, *, is_loop: bool) -> None:
        self._frame, self._file, self._line = frame, frame.f_code.co_filename, frame.f_lineno
        self._noun = "loop" if is_loop else "branch"
        found = _findings("".join(linecache.getlines(self._file, frame.f_globals)), self._line)
        if found.stored is None and (name := _frames.first_name_on_line(frame)) in _COUNTERS:
            found = found._replace(counter=name)
        if found.jump is not None:
            keyword, remedy = _ON_THE_DEVICE[type(found.jump)]
            raise UsageError(
                f"{self._file}:{found.jump.lineno}: Python's `{keyword}` would only end the tracing of the device's "
                f"{self._noun}, whatever the condition. {remedy}."
            )
        if found.counter is not None and is_loop:
            raise UsageError(
                f"{self._file}:{self._line}: `{found.counter}` would take only one step, since the loop's body runs once, "
                "while the kernel is traced. Compute from the loop's own index, or unroll with `range`."
            )
        self._is_loop, self._start, self._stored = is_loop, frame.f_lasti, found.stored
        self._carried = found.read_later | found.read_first if is_loop else found.read_later
        code = frame.f_code
        self._before = dict(frame.f_locals)
        reachable = {name: frame.f_globals[name] for name in code.co_names if name in frame.f_globals} | self._before
        self._held = [(name, holder, dict(_frames.numbers_in(holder))) for name, holder in reachable.items()]

    def _is_carried(self, name: str) -> bool:
        """Whether the next pass, or the code after the body, may read it."""
        if self._stored is not None and name in self._stored:
            return name in self._carried
        # A helper has bound it, or there is no source.
        places = [self._frame.f_lasti, self._start] if self._is_loop else [self._frame.f_lasti]
        return any(_frames.is_read_next(self._frame.f_code, place, name) for place in places)

    def close(self) -> None:
        if self._stored is None and _frames.jumps_out_of_with(self._frame):
            raise UsageError(
                f"{self._file}:{self._line}: Python's `return`, `break` or `continue` would only end the tracing of this "
                f"{self._noun}, whatever the condition. Call `k.exit()`, `k.break_loop()` or `k.continue_loop()`."
            )
        now = self._frame.f_locals
        for name, before in self._before.items():
            if now.get(name, before) is not before and self._is_carried(name):
                raise UsageError(
                    f"{self._file}:{self._line}: `{name}` is reassigned in this {self._noun}, whose body runs only once, "
                    f"while the kernel is traced. Make it `{name} = k.variable(...)` before, and change it with "
                    f"`{name}.set(...)` or `+=`; or give the new value a name of its own."
                )
        for name, holder, numbers in self._held:
            if numbers and any(_frames.differ(numbers.get(path, held), held) for path, held in _frames.numbers_in(holder)):
                raise UsageError(
                    f"{self._file}:{self._line}: a number in `{name}` is reassigned in this {self._noun}, whose body runs "
                    "only once, while the kernel is traced. Keep a `k.variable(...)` there, and change it with `.set(...)` "
                    f"or `+=`; or make `{name}` inside the body."
                )


def follows_a_with(frame: types.FrameType) -> bool:
    """False only if the source shows that the frame's `with` does not come right after another."""
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    tree = _parse(source)
    block, _ = _find_block(tree.body, frame.f_lineno, [[]])
    return block is None or block in _after_a_with(tree)


@functools.lru_cache(maxsize=16)
def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:  # The file has been edited since it was imported.
        return ast.Module([], [])


@functools.lru_cache(maxsize=1024)
def _findings(source: str, line: int) -> _Findings:
    block, paths = _find_block(_parse(source).body, line, [[]])
    if block is None:
        return _Findings()
    inside = list(_names_in(block.body))
    if isinstance(block, ast.For):
        inside[:0] = _names_in([block.target])
    else:
        inside[:0] = _names_in([item.context_expr for item in block.items])
    stored = {name.id for name in inside if isinstance(name.ctx, ast.Store)}
    return _Findings(
        next(_jumps_out(block.body, in_own_loop=False), None),
        _read_first(inside) & stored,
        frozenset().union(*(_read_first(_names_in(path)) for path in paths)) & stored,
        frozenset(stored),
        _counter_of(block),
    )


def _counter_of(block: _Block) -> str | None:
    call = block.iter if isinstance(block, ast.For) else None
    name = call.func.id if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) else None
    return name if name in _COUNTERS else None


def _find_block(body: list[ast.stmt], line: int, later: list[_Path]) -> tuple[_Block | None, list[_Path]]:
    """The statement whose head has that line, and the ways in which its function can go on after it."""
    for at, statement in enumerate(body):
        if not statement.lineno <= line <= (statement.end_lineno or line):
            continue
        following: list[_Path] = [[]] if isinstance(statement, _SCOPES) else [[*body[at + 1 :], *path] for path in later]
        again: list[_Path] = []
        if isinstance(statement, ast.For | ast.While):
            again = [[statement.target if isinstance(statement, ast.For) else statement.test, *statement.body]]
        parts = [statement, *getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
        for inner in (getattr(part, field, []) for part in parts for field in ("body", "orelse", "finalbody")):
            if (found := _find_block(inner, line, following + again))[0] is not None:
                return found
        if isinstance(statement, _Block) and line <= max(statement.lineno, statement.body[0].lineno - 1):
            return statement, following
    return None, []


@functools.lru_cache(maxsize=16)
def _after_a_with(tree: ast.Module) -> set[ast.AST]:
    pairs = (pair for node in ast.walk(tree) for pair in itertools.pairwise(ast.iter_child_nodes(node)))
    return {after for before, after in pairs if isinstance(before, ast.With)}


def _jumps_out(nodes: Iterable[ast.AST], *, in_own_loop: bool) -> Iterator[ast.stmt]:
    for node in nodes:
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break | ast.Continue) and not in_own_loop):
            yield node
        elif not isinstance(node, _SCOPES):
            is_loop = isinstance(node, ast.For | ast.While)
            yield from _jumps_out(ast.iter_child_nodes(node), in_own_loop=in_own_loop or is_loop)


def _names_in(nodes: Iterable[ast.AST]) -> Iterator[ast.Name]:
    """The function's own names, in the order in which they are read and bound."""
    for node in nodes:
        if isinstance(node, ast.Name):
            yield node
        elif isinstance(node, (*_SCOPES, *_COMPREHENSIONS)):
            inner = list(_names_in(ast.iter_child_nodes(node)))
            own = {name.id for name in inner if isinstance(name.ctx, ast.Store)}
            own |= {argument.arg for argument in ast.walk(node) if isinstance(argument, ast.arg)}
            yield from (name for name in inner if name.id not in own)
        else:
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                yield ast.Name(node.target.id, ast.Load())
            children = list(ast.iter_child_nodes(node))
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.NamedExpr | ast.For):
                source = node.iter if isinstance(node, ast.For) else node.value
                children.sort(key=lambda child: child is not source)
            yield from _names_in(children)


def _read_first(names: Iterable[ast.Name]) -> frozenset[str]:
    is_read: dict[str, bool] = {}
    for name in names:
        is_read.setdefault(name.id, isinstance(name.ctx, ast.Load))
    return frozenset(name for name, read in is_read.items() if read)
