"""What a piece of Python says, whatever its layout or the Python that parsed it, and which names it uses."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

Chain = tuple[str, ...]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_PARTS = {"trial", "invariant", "hypothesis", "figures", "scorer", "configure"}
_LAYOUT = {"ctx", "kind", "type_comment", "simple", "str"}


class Origin(NamedTuple):
    """What an import binds: a module, `level` dots up, and a name in it unless it is the module itself."""

    level: int
    module: str
    names: Chain


@dataclass(slots=True)
class Meaning:
    """A statement as tokens, the dotted global names that it reads, and its own imports."""

    tokens: list[str] = field(default_factory=list)
    reads: set[Chain] = field(default_factory=set)
    imports: dict[str, list[Origin]] = field(default_factory=lambda: defaultdict(list))


def meaning(statement: ast.AST) -> Meaning:
    """Leaves out docstrings, imports, marks, the arguments of `Experiment(...)` and an experiment's nested tests."""
    found = Meaning()
    stack: list[tuple[object, frozenset[str]]] = [(statement, frozenset())]
    while stack:
        node, local = stack.pop()
        if isinstance(node, list):
            found.tokens.append("[")
            stack += [("]", local), *((item, local) for item in reversed(node))]
        elif not isinstance(node, ast.AST):
            found.tokens.append(str(node))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for name, origin in imports(node):
                found.imports[name].append(origin)
        elif _is_silent(node) or (node is not statement and _is_part(node)):
            continue
        elif isinstance(node, ast.Constant):
            found.tokens.append(f"={node.value:#x}" if type(node.value) is int else f"={node.value!a}")
        elif isinstance(node, ast.JoinedStr):
            stack.append((_joined(node), local))
        elif is_call_of(node, "Experiment"):
            found.tokens.append("Experiment()")
        elif chain := dotted(node):
            found.tokens.append(".".join(chain))
            if chain[0].startswith("<"):
                found.imports[chain[0]].append(Origin(0, chain[0][1:-1], ()))
            if chain[0] not in local and not (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)):
                found.reads.add(chain)
        else:
            found.tokens.append(f"{type(node).__name__}(")
            stack += [(")", local), *reversed(list(_fields(node, local)))]
    return found


def dotted(node: ast.AST) -> Chain:
    """`a.b.c` as a tuple, or () for any other expression. `import_module("a").b` is ("<a>", "b")."""
    names: Chain = ()
    while isinstance(node, ast.Attribute):
        names, node = (node.attr, *names), node.value
    match node:
        case ast.Name(id=name):
            return (name, *names)
        case ast.Call(args=[ast.Constant(value=str(module))]) if is_call_of(node, "import_module"):
            return (f"<{module}>", *names)
    return ()


def is_call_of(node: ast.AST | None, name: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", None)) == name


def imports(node: ast.AST) -> Iterator[tuple[str, Origin]]:
    """Each name that an import statement binds, with its origin."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            yield alias.asname or module, Origin(0, module, ())
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield alias.asname or alias.name, Origin(node.level, node.module or "", (alias.name,))


def own_nodes(*statements: ast.AST) -> Iterator[ast.AST]:
    """The nodes of one scope: a nested function or class is given, but not its inside."""
    stack = list(reversed(statements))
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, ast.comprehension):
            stack += [node.iter, *node.ifs]
        elif isinstance(node, Definition):
            stack += node.decorator_list
        elif not isinstance(node, ast.Lambda):
            stack += ast.iter_child_nodes(node)


def bound(*statements: ast.AST) -> set[str]:
    """The names that statements assign or define."""
    nodes = list(own_nodes(*statements))
    names = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    named = Definition | ast.ExceptHandler | ast.MatchAs | ast.MatchStar
    return names | {node.name for node in nodes if isinstance(node, named) and node.name}


def mutated(*statements: ast.AST) -> set[Chain]:
    """What statements may change in place: `a[0] = 1`, `a.b = 1`, and `a.update(b)` or `shuffle(a)` on its own."""
    targets: list[ast.expr] = []
    for node in own_nodes(*statements):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                targets.append(node)
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name))) if name in _PARTS:
                pass
            case ast.Expr(value=ast.Call(func=function, args=arguments)):
                targets += [function.value] if isinstance(function, ast.Attribute) else []
                targets += [argument for argument in arguments[:1] if dotted(argument)]
    return {chain for target in targets if (chain := _owner(target))}


def local_names(function: Function) -> set[str]:
    body = function.body if isinstance(function.body, list) else [function.body]
    declared = {name for node in own_nodes(*body) if isinstance(node, ast.Global) for name in node.names}
    arguments = {node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)}
    return (arguments | bound(*body)) - declared


def _owner(node: ast.expr) -> Chain:
    while not dotted(node) and isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return dotted(node)


def _fields(node: ast.AST, outer: frozenset[str]) -> Iterator[tuple[object, frozenset[str]]]:
    """A node's fields by name, each with the names that are local there. A newer Python's extra fields are empty."""
    inner = outer
    if isinstance(node, Function):
        inner = outer | local_names(node)
    elif isinstance(node, Comprehension):
        first = {name.id for name in ast.walk(node.generators[0].iter) if isinstance(name, ast.Name)}
        inner = outer = outer | (bound(*(loop.target for loop in node.generators)) - first)
    for name in sorted(set(node._fields) - _LAYOUT):
        value = getattr(node, name, None)
        if name == "decorator_list":
            value = [item for item in value or () if not _registers(item) and "mark" not in _decorator(item)[:2]]
        if value is not None and value != []:
            yield f"{name}:", outer
            yield value, inner if name == "body" else outer


def _joined(text: ast.JoinedStr) -> object:
    """An f-string's pieces. Python versions differ in where they cut its plain text."""
    pieces: list[ast.expr] = []
    for piece in text.values:
        if isinstance(piece, ast.Constant) and pieces and isinstance(last := pieces[-1], ast.Constant):
            pieces[-1] = ast.Constant(f"{last.value!s}{piece.value!s}")
        elif not isinstance(piece, ast.Constant) or piece.value:
            pieces.append(piece)
    return pieces[0] if len(pieces) == 1 and isinstance(pieces[0], ast.Constant) else pieces


def _is_silent(node: ast.AST) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _is_part(node: ast.AST) -> bool:
    return isinstance(node, Definition) and any(map(_registers, node.decorator_list))


def _registers(decorator: ast.expr) -> bool:
    chain = _decorator(decorator)
    return len(chain) > 1 and chain[-1] in _PARTS


def _decorator(node: ast.expr) -> Chain:
    return dotted(node.func if isinstance(node, ast.Call) else node)
