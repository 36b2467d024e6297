"""The source of a descriptive hypothesis. It has no claim, so its code is what is registered.

Only the function and the plain functions of its own file that it names are read, and theirs in turn.
"""

from __future__ import annotations

import ast
import builtins
import hashlib
import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from types import FunctionType
from typing import Any

from ..experiment import Experiment


class Source:
    """`function` and its helpers, parsed. A function whose source cannot be found is left out."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._trees: dict[FunctionType, ast.FunctionDef] = {}
        self._add(inspect.unwrap(getattr(function, "__func__", function)))

    def digest(self, fixtures: Mapping[str, object]) -> str:
        """A hash of the code, and of the plain values that it names: constants, their attributes and fixtures.

        Layout, comments, docstrings, type hints, assert messages and the names of functions, variables and constants
        do not count. Neither do the contents of other objects, nor functions of other files.
        """
        words: list[str] = []
        for number, (function, tree) in enumerate(self._trees.items()):
            defaults = {name: given.default for name, given in inspect.signature(function).parameters.items()}
            words += [_plain(value) or "" for value in defaults.values() if value is not inspect.Parameter.empty]
            own = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
            own |= {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}
            names = {name: value for name, value in (vars(builtins) | _names(function)).items() if name not in own}
            # A helper's arguments are told apart by their places, and a hypothesis's fixtures by their values.
            places = {name: place for place, name in enumerate(defaults)} if number else {}
            _spell(tree.body, places, names if number else names | dict(fixtures), list(self._trees), words)
        return hashlib.sha256(" ".join(words).encode(errors="backslashreplace")).hexdigest()[:16]

    def without_asserts(self) -> Callable[..., object]:
        """A copy whose asserts work out their conditions and go on. It shows what follows a failed one."""
        copies: dict[FunctionType, Callable[..., object]] = {}
        spaces = []
        for function, tree in self._trees.items():
            module = ast.fix_missing_locations(_DropAsserts().visit(ast.parse(ast.unparse(tree))))
            spaces.append(_names(function))
            defined: dict[str, Any] = {}
            exec(compile(module, "<hypothesis without asserts>", "exec"), spaces[-1], defined)
            copy = copies[function] = defined[tree.name]
            copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        for space in spaces:
            space |= {name: copies.get(value, value) for name, value in space.items() if inspect.isfunction(value)}
        first = next(iter(copies.values()), None)
        if first is None:
            return self._function
        return partial(first, self._function.__self__) if inspect.ismethod(self._function) else first

    def _add(self, function: object) -> None:
        if not isinstance(function, FunctionType) or function in self._trees or function.__name__ == "<lambda>":
            return
        with suppress(OSError, SyntaxError, StopIteration):
            found = self._trees[function] = _parse(inspect.getsource(function))
            names = _names(function)
            for node in ast.walk(found):
                helper = names.get(node.id) if isinstance(node, ast.Name) else None
                if inspect.isfunction(helper) and helper.__code__.co_filename == function.__code__.co_filename:
                    self._add(helper)


def same_code(one: str, other: str) -> bool:
    """Whether two functions' sources differ in no more than names, layout, comments, docstrings and type hints."""
    spelt: list[list[str]] = [[], []]
    for text, words in zip((one, other), spelt, strict=True):
        with suppress(SyntaxError, StopIteration):
            _spell(_parse(text).body, {}, {}, [], words)
    return spelt[0] == spelt[1]


def _parse(text: str) -> ast.FunctionDef:
    tree = ast.parse(f"if 1:\n{text}" if text[:1].isspace() else text)
    found = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    # The values of the defaults are at hand, and the names that they came from may not be.
    found.decorator_list, found.args.defaults = [], []
    found.args.kw_defaults = [None] * len(found.args.kwonlyargs)
    _Simplify().visit(found)
    return found


class _Simplify(ast.NodeTransformer):
    """Removes what cannot change a function's result."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.body = node.body[ast.get_docstring(node) is not None :] or [ast.Pass()]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.msg = None
        return node


class _DropAsserts(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Expr(ast.UnaryOp(ast.Not(), node.test))


def _names(function: FunctionType) -> dict[str, Any]:
    return function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)


def _spell(node: Any, local: dict[str, int], names: dict[str, Any], helpers: list[Any], words: list[str]) -> None:
    """Append the tree to `words`. `ast.dump` would do, but it keeps names and differs between versions of Python."""
    value = _value(node, names)
    if isinstance(node, list):
        for child in node:
            _spell(child, local, names, helpers, words)
        words += ["end"] * bool(node)
    elif text := _plain(value):
        words.append(text)
    elif inspect.isfunction(value) and value in helpers:
        words.append(f"helper {helpers.index(value)}")
    elif isinstance(node, ast.Name) and value is not _UNKNOWN:
        words.append(value.name if isinstance(value, Experiment) else getattr(value, "__name__", "object"))
    elif isinstance(node, ast.Name | ast.arg):
        words.append(f"local {local.setdefault(node.id if isinstance(node, ast.Name) else node.arg, len(local))}")
    elif isinstance(node, ast.AST):
        words.append(type(node).__name__)
        for _, child in sorted(ast.iter_fields(node)):
            _spell(child, local, names, helpers, words)
    elif node is not None:
        words.append(repr(node))


_UNKNOWN = object()


def _value(node: object, names: dict[str, Any]) -> object:
    """What a literal, a global name or an attribute of one stands for."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return names.get(node.id, _UNKNOWN)
    if isinstance(node, ast.Attribute) and (owner := _value(node.value, names)) is not _UNKNOWN:
        return getattr(owner, node.attr, _UNKNOWN)
    return _UNKNOWN


def _plain(value: object) -> str | None:
    """The value as JSON, if it is made of numbers, text and containers alone."""

    def convert(part: object) -> object:
        if isinstance(part, set | frozenset):
            return sorted(part, key=repr)
        if isinstance(part, Enum):
            return part.value
        raise TypeError

    try:
        return json.dumps(value, default=convert)
    except (TypeError, ValueError):
        return None
