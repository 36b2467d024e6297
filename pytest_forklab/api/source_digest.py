"""A digest of a recorded function's source, since a function that does not run again cannot show an edit itself.

In a file with a trial it covers the function, and the definitions and imports that it names there. Any other file of
the project counts whole, with the files that it imports at its top. Comments, layout and `fake=` do not count.
Installed libraries and data files are not read.
"""

import ast
import inspect
import sys
import sysconfig
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from ..records.packing import short_hash

_NOT_THE_PROJECT = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_PARSING = threading.Lock()  # In Python 3.11 ast.parse fails if two threads use it at once.


def source_digest(function: Callable[..., object]) -> str:
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    line = code.co_firstlineno if code else 0
    with _PARSING:
        return _digest(sys.modules.get(getattr(function, "__module__", "")), line)


@lru_cache(maxsize=1024)
def _digest(module: ModuleType | None, line: int) -> str:
    tree, hashes, modules = _tree(module), list[str](), [module]
    if module and tree and _has_trial(tree):
        used = _used(tree, line)
        hashes, modules = [_hash(node) for node in used], [other for node in used for other in _imported(node, module)]
    seen = set()
    while modules:
        if (module := modules.pop()) and module not in seen and (tree := _tree(module)) and not _has_trial(tree):
            seen.add(module)
            hashes.append(_hash(tree))
            modules += (other for node in tree.body for other in _imported(node, module))
    return short_hash(" ".join(sorted(hashes)))


@lru_cache(maxsize=1024)
def _tree(module: ModuleType | None) -> ast.Module | None:
    """None unless it is a source file of the project."""
    path = Path(getattr(module, "__file__", None) or "")
    if not (
        {"site-packages", "dist-packages"} & {*path.parts} or any(path.is_relative_to(at) for at in _NOT_THE_PROJECT)
    ):
        with suppress(OSError, SyntaxError, ValueError):
            return ast.parse(path.read_bytes())
    return None


@lru_cache(maxsize=1024)
def _has_trial(tree: ast.Module) -> bool:
    decorators = (one for node in ast.walk(tree) if isinstance(node, _FUNCTIONS) for one in node.decorator_list)
    return any(isinstance(one, ast.Attribute) and one.attr == "trial" for one in decorators)


def _used(tree: ast.Module, line: int) -> set[ast.AST]:
    """The function that begins at `line`, and whatever gives a name in it its meaning, and so on."""
    waiting: list[ast.AST] = []
    by_name: defaultdict[str, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(tree):
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            by_name[node.name].append(node)
        if isinstance(node, ast.ClassDef):  # A method can reach all of its class.
            waiting += [node] * (node.lineno < line <= (node.end_lineno or 0))
        elif isinstance(node, (*_FUNCTIONS, ast.Lambda)):
            waiting += [node] * ([*getattr(node, "decorator_list", ()), node][0].lineno == line)
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):  # One name at a time, so that adding another is no edit.
            for alias in node.names:
                alone = copy(node)
                alone.names = [alias]
                by_name[alias.asname or alias.name.partition(".")[0]].append(alone)
        elif not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            for name in (part.id for part in _walk(node) if isinstance(part, ast.Name) and type(part.ctx) is ast.Store):
                by_name[name].append(node)
    used = set()
    while waiting:
        used.add(node := waiting.pop())
        waiting += (found for part in _walk(node) if isinstance(part, ast.Name) for found in by_name.pop(part.id, ()))
    return used


def _imported(node: ast.AST, module: ModuleType) -> list[ModuleType | None]:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return []
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
        names = [origin, *(f"{origin}.{name}" for name in names)]
    return [sys.modules.get(name) for name in names]


@lru_cache(maxsize=1024)
def _hash(tree: ast.AST) -> str:
    """`ast.dump` would do, but it differs between versions of Python."""
    words = []
    for node in _walk(tree):
        values = [value for _, value in ast.iter_fields(node) if isinstance(value, str | bytes | int | float | complex)]
        words.append(f"{type(node).__name__} {len(_children(node))} {values!a}")
    return short_hash(" ".join(words))


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += _children(node)


def _children(node: ast.AST) -> list[ast.AST]:
    wrapping = [one for one in getattr(node, "decorator_list", ()) if ast.unparse(one).startswith("recorded")]
    children = ast.iter_child_nodes(node)
    return [one for one in children if one not in wrapping and not (type(one) is ast.keyword and one.arg == "fake")]
