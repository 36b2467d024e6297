"""Hashes of the project's code that some functions reach, so that a later edit to it can be named.

Only source is hashed, never a value, so a path of this machine or a cache that has filled up is no change.
"""

from __future__ import annotations

import ast
import hashlib
import inspect
import json
import os
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib.util import decode_source, find_spec
from pathlib import Path
from typing import Any

from ..experiment import Experiment
from . import syntax
from .syntax import Chain, Origin

Place = tuple[Path, str]

_OURS = Path(__file__).resolve().parent.parent
_STANDARD = Path(ast.__file__).resolve().parent


def fingerprint(functions: Iterable[Callable[..., Any]], root: Path) -> dict[str, str]:
    """A short hash by name, such as "scorer.py:score", for the functions and all that they reach under `root`."""
    walk = _Walk(root.resolve())
    for function in functions:
        walk.start(function)
        for code in _level_code(function):
            walk.start_level(code)
    return walk.finish()


def source_of(function: Callable[..., Any]) -> str:
    """The function's text with its decorators, or "" if it cannot be found."""
    path, node, _ = _locate(_unwrap(function))
    if path is None or node is None:
        return ""
    return textwrap.dedent("\n".join(_read(path).lines[_first_line(node) - 1 : node.end_lineno])) + "\n"


class _Source:
    """A file's top level: its imports, and for each name the statements that set or change it."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.body = [node for node in ast.parse(text).body if not _is_main_guard(node)]
        self.imports: dict[str, list[Origin]] = defaultdict(list)
        self.statements: dict[str, list[ast.AST]] = defaultdict(list)
        self.patches: dict[Chain, list[ast.AST]] = defaultdict(list)
        self.functions = [
            (node, top) for top in self.body for node in ast.walk(top) if isinstance(node, syntax.Function)
        ]
        self.meaning = cache(syntax.meaning)
        for node in syntax.own_nodes(*self.body):
            for name, origin in syntax.imports(node):
                self.imports[name].append(origin)
        defined = {node.name: node for node in self.body if isinstance(node, ast.FunctionDef)}
        for statement in self.body:
            changed = {(name,) for name in syntax.bound(statement)} | syntax.mutated(statement)
            for helper in defined.keys() & _called(statement):  # Such as a decorator that fills a registry.
                inside, local = defined[helper].body, syntax.local_names(defined[helper])
                chains = {(name,) for name in syntax.bound(*inside)} | syntax.mutated(*inside)
                changed |= {chain for chain in chains if chain[0] not in local}
            for name in {chain[0] for chain in changed if chain[0] not in self.imports} | syntax.bound(statement):
                self.statements[name].append(statement)
            for chain in changed:
                if chain[0] in self.imports:
                    self.patches[chain].append(statement)


class _Walk:
    """Gathers the definitions that are reached, then hashes each."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.source = cache(_read)
        self.in_project = cache(self._in_project)
        self.modules = cache(self._modules)
        self.reached: dict[Place, list[ast.AST]] = {}
        self.waiting: list[Place] = []
        self.sourceless: set[str] = set()

    def start(self, given: Any) -> None:
        function = _unwrap(given)
        path, node, top = _locate(function)
        if path and self.is_installed(path):
            return  # Such as another plugin's autouse fixture, which differs from machine to machine.
        if path is None or node is None or top is None:
            name = getattr(function, "__qualname__", type(function).__name__)
            self.sourceless.add(f"{getattr(function, '__module__', '')}:{name}")
            return
        self.add((path, function.__qualname__.replace(".<locals>", "")), [node])
        if node is top and inspect.unwrap(given) is function:
            return
        # A closure, method or partial also depends on the code around it, and on the statement that made it.
        names = syntax.bound(top)
        if node is not top:
            self.add((path, top.name if isinstance(top, syntax.Definition) else f"{function.__name__} (made)"), [top])
        held = [(home, name) for home, space in self.modules() for name, value in space.items() if value is given]
        for home, name in held:
            for place in self.resolve(home, (name,)):
                self.add(place)
        owners = [home for home, space in self.modules() if any(_owns(value, given) for value in space.values())]
        for home in [] if held else [path, *owners]:
            source = self.source(home)
            plain = [statement for statement in source.body if not isinstance(statement, syntax.Definition)]
            uses = [use for use in plain if any(names & set(chain) for chain in source.meaning(use).reads)]
            self.add((home, f"{function.__name__} (use)"), list(uses))

    def start_level(self, code: Any) -> None:
        if not isinstance(code, type):
            self.start(code)
            return
        for home in (home for home, space in self.modules() if space.get("__name__") == code.__module__):
            for place in self.resolve(home, (code.__qualname__.partition(".")[0],)):
                self.add(place)

    def add(self, place: Place, statements: list[ast.AST] | None = None) -> None:
        statements = self.source(place[0]).statements[place[1]] if statements is None else statements
        known = self.reached.get(place, [])
        if new := [statement for statement in statements if statement not in known]:
            self.reached[place] = known + new
            self.waiting.append(place)

    def finish(self) -> dict[str, str]:
        hashes: dict[Place, str] = {}
        while self.waiting:
            while self.waiting:
                place = self.waiting.pop()
                hashes[place] = _hash([self.follow(place[0], statement) for statement in self.reached[place]])
            for path in {path for path, _ in self.reached}:  # One file may change what another defines.
                for chain, statements in self.source(path).patches.items():
                    if any(target in self.reached for target in self.resolve(path, chain)):
                        self.add((path, ".".join(chain)), statements)
        short = _short_names({path for path, _ in hashes}, self.root)
        found = {f"{short[path]}:{name}": value for (path, name), value in hashes.items()}
        return dict(sorted((found | {name: _hash(name) for name in self.sourceless}).items()))

    def follow(self, path: Path, statement: ast.AST) -> object:
        """Reaches what a statement reads. Returns what it says, with what each imported name stands for."""
        source = self.source(path)
        meaning = source.meaning(statement)
        origins = set()
        for chain in meaning.reads:
            places = list(self.resolve(path, chain))
            for origin in meaning.imports.get(chain[0], ()):
                places += self.imported(path, origin, chain[1:], set())
            for place in places:
                self.add(place)
            for origin in [*meaning.imports.get(chain[0], ()), *source.imports.get(chain[0], ())]:
                if places:
                    origins |= {f"{'.'.join(chain)}={home.name}:{name}" for home, name in places}
                elif self.find(path, origin) is None:
                    origins.add(f"{chain[0]}={'.'.join([origin.module, *origin.names])}")
        return [meaning.tokens, sorted(origins)]

    def resolve(self, path: Path, chain: Chain, seen: set[tuple[Path, Chain]] | None = None) -> Iterator[Place]:
        """The definitions that a dotted name stands for in a file. With no name, all of the file's."""
        seen = set() if seen is None else seen
        if (path, chain) in seen or len(chain) > 50:
            return
        seen.add((path, chain))
        source = self.source(path)
        if not chain:
            yield from ((path, name) for name in list(source.statements) if not self.is_experiment(path, name))
            return
        name, rest = chain[0], chain[1:]
        if source.statements.get(name) and not self.is_experiment(path, name):
            yield path, name
        for origin in source.imports.get(name, ()):
            yield from self.imported(path, origin, rest, seen)
        for origin in source.imports.get("*", ()):
            yield from self.imported(path, origin._replace(names=()), chain, seen)
        if path.name == "__init__.py" and (inner := _module_file(path.parent / name)):
            yield from self.resolve(inner, rest, seen)

    def imported(self, path: Path, origin: Origin, rest: Chain, seen: set[tuple[Path, Chain]]) -> Iterator[Place]:
        if module := self.find(path, origin):
            yield from self.resolve(module, (*origin.names, *rest), seen)

    def find(self, path: Path, origin: Origin) -> Path | None:
        """The project's file that an import names. Nothing is imported to find it."""
        parts = origin.module.split(".") if origin.module else []
        if origin.level:
            bases = list(path.parents[origin.level - 1 : origin.level])
        else:
            # The folders around the file stand in for sys.path, which a test may extend only when it runs.
            bases = _import_bases(parts[0]) or [folder for folder in path.parents if folder.is_relative_to(self.root)]
        files = (_module_file(base.joinpath(*parts)) for base in bases)
        return next((file for file in files if file and self.in_project(file)), None)

    def is_experiment(self, path: Path, name: str) -> bool:
        values = [getattr(statement, "value", None) for statement in self.source(path).statements[name]]
        if any(syntax.is_call_of(value, "Experiment") for value in values):
            return True
        return any(type(space.get(name)) is Experiment for home, space in self.modules() if home == path)

    def _modules(self) -> list[tuple[Path, dict[str, Any]]]:
        """The project's imported files with their globals."""
        spaces = [vars(module) for module in list(sys.modules.values()) if type(module) is type(sys)]
        files = [(space.get("__file__") or "", space) for space in spaces]
        paths = [(Path(file).resolve(), space) for file, space in files if _may_be_project(file)]
        return sorted(((path, space) for path, space in paths if self.in_project(path)), key=lambda pair: pair[0])

    def _in_project(self, path: Path) -> bool:
        return path.is_relative_to(self.root) and not self.is_installed(path)

    def is_installed(self, path: Path) -> bool:
        """Whether a file is this plugin's, Python's own, or in an environment that does not hold the whole project."""
        folders = [folder for folder in path.parents if not self.root.is_relative_to(folder)]
        return any(
            folder in (_OURS, _STANDARD)
            or folder.name in ("site-packages", "dist-packages")
            or any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
            for folder in folders
        )


def _level_code(function: Any) -> list[Any]:
    """What a trial can run without naming it: the levels that are functions or classes, and the others' classes."""
    part = getattr(function, "forklab_part", None)
    if part is None or part.kind != "trial":
        return []
    design = part.experiment.design
    levels = (level for cell, _ in design.cells for level in design.objects(cell).values())
    found = (
        level if isinstance(level, type | partial) or inspect.isroutine(level) else type(level) for level in levels
    )
    return list(dict.fromkeys(found))


def _may_be_project(file: str) -> bool:
    """A quick sieve for the thousands of imported modules."""
    return file.endswith(".py") and "site-packages" not in file and not file.startswith(str(_STANDARD))


def _import_bases(name: str) -> list[Path]:
    """The folders from which Python takes the top-level module `name`. A built-in one has a folder that is nobody's."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(name):
            places = spec.submodule_search_locations or [str(spec.origin) if spec.has_location else ast.__file__]
            return [Path(place).resolve().parent for place in places]
    return []


def _module_file(stem: Path) -> Path | None:
    """A module's file. A folder without `__init__.py` is a package too, and its missing file reads as empty."""
    package, module = stem / "__init__.py", stem.parent / f"{stem.name}.py"
    return package if package.is_file() else module if module.is_file() else package if stem.is_dir() else None


def _read(path: Path) -> _Source:
    try:
        return _parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return _parse(b"")


@lru_cache(maxsize=1024)
def _parse(content: bytes) -> _Source:
    return _Source(decode_source(content))


def _unwrap(function: Any) -> Any:
    """The plain function under caches, fixtures, partials, methods and callable objects."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _unwrap(function.func)
    inner = function.__func__ if inspect.ismethod(function) else inspect.getattr_static(function, "__call__", None)
    return _unwrap(inner) if inspect.isfunction(inner) else function


def _locate(function: Any) -> tuple[Path | None, syntax.Function | None, ast.stmt | None]:
    """A function's file, its node, and the top-level statement that holds it."""
    if not inspect.isfunction(function):
        return None, None, None
    code = function.__code__
    # A cached .pyc may still name the folder that the project was copied from.
    path = Path(function.__globals__.get("__file__") or code.co_filename).resolve()
    named = [pair for pair in _read(path).functions if getattr(pair[0], "name", "<lambda>") == code.co_name]
    node, top = min(named, key=lambda pair: abs(_first_line(pair[0]) - code.co_firstlineno)) if named else (None, None)
    return path, node, top


def _first_line(node: syntax.Function) -> int:
    return min(item.lineno for item in [node, *getattr(node, "decorator_list", ())])


def _called(statement: ast.AST) -> set[str]:
    nodes = list(syntax.own_nodes(statement))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    called += [decorator for node in nodes for decorator in getattr(node, "decorator_list", ())]
    return {node.id for node in called if isinstance(node, ast.Name)}


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"


def _owns(value: object, function: object) -> bool:
    return type(value) is Experiment and function in [*value.scorers, *(part.function for part in value.parts)]


def _short_names(paths: set[Path], root: Path) -> dict[Path, str]:
    """Each file's name, or its path from the root where two files share a name."""
    names = [path.name for path in paths] + ["__init__.py"]
    ways = {path: Path(os.path.relpath(path, root)).as_posix() for path in paths}
    return {path: path.name if names.count(path.name) == 1 else way for path, way in ways.items()}


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
