"""A registered claim read back from its text, so that it can be judged after its hypothesis was edited or deleted."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import ForklabError
from ..experiment import Experiment
from .claim import Claim, capture
from .runs import Runs

_NAMES = {"where", "having", "baseline", "rate", "mean", "median", "wins", "movement", "beyond_noise", "within", "of"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Sub: operator.sub,
    ast.Add: lambda left, right: left - -1 * right,
    ast.Mult: operator.mul,
    ast.USub: lambda value: -1 * value,
    ast.Not: operator.not_,
}


def parse_claim(text: str, runs: Runs, alpha: float, experiments: Mapping[str, Experiment]) -> Claim:
    """The claim whose text this is. `experiments` are those that it may read, by name.

    The text comes from a file, so it is never executed: only the methods of a claim are called, on literals.
    """

    def value(node: ast.expr, runs: Runs) -> Any:
        match node:
            case ast.Name("runs"):
                return runs
            case ast.Attribute(owner, name) if name in _NAMES:
                return getattr(value(owner, runs), name)
            case ast.Call(ast.Attribute(owner, "of"), [name]):
                return value(owner, runs).of(experiments[ast.unparse(name).replace(" ", "")])
            case ast.Call(ast.Attribute(_, name) as method, arguments, keywords):
                options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                options |= {"approximate": True} if name == "mean" else {}
                return value(method, runs)(*(value(argument, runs) for argument in arguments), **options)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _OPERATORS[type(op)](value(left, runs), value(right, runs))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](value(operand, runs))
        return ast.literal_eval(node)

    def hypothesis(runs: Runs) -> None:
        if not value(ast.parse(text, mode="eval").body, runs):
            raise AssertionError

    claim = capture(hypothesis, runs, alpha)
    if claim.text != text:
        raise ForklabError(f"{text} is not a claim that this release can read.")
    return claim
