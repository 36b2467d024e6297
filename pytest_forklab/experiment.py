"""An experiment: a design, and the functions that carry it out and judge it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from .design import Design
from .errors import ForklabError, unknown

if TYPE_CHECKING:
    from .records.call import Request

__tracebackhide__ = True

F = TypeVar("F", bound=Callable[..., Any])
Fake = Callable[["Request", Random], object]
OnFake = str | Mapping[str, str] | None
Kind = Literal["trial", "invariant", "hypothesis", "figures"]

VERDICTS = ("supported", "refuted", "inconclusive")
EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """A test function's place in an experiment. The plugin finds it in the function's `forklab_part`."""

    experiment: Experiment
    kind: Kind
    function: Callable[..., Any]
    alpha: float
    on_fake: OnFake

    @property
    def name(self) -> str:
        return self.function.__name__


class Experiment:
    """A named design. Its decorators turn test functions into its trial, invariants and hypotheses.

    Relative paths start at the trial's folder.

    :param name: Names its folder under the records.
    :param design: The cells and their repeats.
    :param fakes: Names to functions `(request, rng)`. The first answers `pytest -m fake`.
    :param seal: The files whose hashes are registered.
    :param model: The default model's id, which may start with a provider, as in "openai:gpt-5".
    :param effort: The default reasoning effort.
    :param max_tokens: The default limit on one reply.
    :param study: The study's name, in place of the model's.
    :param baseline: The study that `runs.baseline` reads, unless `--forklab-baseline` names another.
    :param post_hoc: The reason why the whole experiment was decided after seeing data.
    :param settings: JSON values that are registered, and that the view and verifier can read.
    :param view: A script for the report.
    :param verifier: A Python file for `forklab verify`.
    :param ignore: Regular expressions for text that varies by itself, such as today's date in a prompt. It is sent, and
        left out when a request is compared with the records.
    """

    def __init__(
        self,
        name: str,
        design: Design,
        *,
        fakes: Mapping[str, Fake] | None = None,
        seal: Iterable[str | PathLike[str]] = (),
        model: str | None = None,
        effort: str | None = None,
        max_tokens: int = 8192,
        study: str | None = None,
        baseline: str | None = None,
        post_hoc: str | bool = False,
        settings: Mapping[str, Any] | None = None,
        view: str | PathLike[str] | None = None,
        verifier: str | PathLike[str] | None = None,
        ignore: Iterable[str | re.Pattern[str]] = (),
    ) -> None:
        if not isinstance(design, Design):
            raise ForklabError(f"The experiment {name!r} needs a Design, not {design!r}.")
        if fakes is not None and not (isinstance(fakes, Mapping) and all(map(callable, fakes.values()))):
            raise ForklabError("fakes maps names to functions, as in fakes={'planted': planted}.")
        for fake in (fakes or {}).values():
            _check_arguments(fake, "A fake takes (request, rng)")
        if effort is not None and effort not in EFFORTS:
            raise unknown("effort", effort, EFFORTS)
        if type(max_tokens) is not int or max_tokens < 1:
            raise ForklabError(f"max_tokens must be a whole number from 1, not {max_tokens!r}.")
        self.name = folder_name("experiment", name)
        self.design = design
        self.fakes = dict(fakes or {})
        self.seal = [Path(path) for path in ([seal] if isinstance(seal, str | PathLike) else seal)]
        self.model = model
        self.effort = effort
        self.max_tokens = max_tokens
        self.study = study
        self.baseline = baseline
        self.study_suffix = ""
        self.check_on_fake = True
        self.judged = True
        self.post_hoc = post_hoc
        self.settings = dict(settings or {})
        self.view = view
        self.verifier = verifier
        self.ignore = [_pattern(given) for given in ([ignore] if isinstance(ignore, str | re.Pattern) else ignore)]
        self.parts: list[Part] = []
        self.scorers: list[Callable[..., Any]] = []
        self.configurers: list[Callable[[Any], None]] = []

    def __repr__(self) -> str:
        return f"<Experiment {self.name}>"

    def trial(self, function: F) -> F:
        """The test that carries out one run.

        :param function: A test function, sync or async. It may ask for any factor, `cell`, `repeat` and any fixture.
        """
        return self._add("trial", function)

    def invariant(self, function: F) -> F:
        """A test that must hold. Without `runs` it goes first, and if it fails nothing is spent; with it, last.

        :param function: A test function, which may ask for `runs`.
        """
        return self._add("invariant", function)

    def figures(self, function: F) -> F:
        """A test that goes last and returns a dict of figures that are reported but not judged, for `facts.json`.

        :param function: A test function that asks for `runs`, and may ask for `study_folder`.
        """
        return self._add("figures", function)

    @overload
    def hypothesis(self, function: F, /) -> F: ...
    @overload
    def hypothesis(self, /, *, alpha: float = ..., on_fake: OnFake = ...) -> Callable[[F], F]: ...
    def hypothesis(
        self, function: F | None = None, /, *, alpha: float = 0.05, on_fake: OnFake = None
    ) -> F | Callable[[F], F]:
        """A test that goes last and makes exactly one comparison over `runs`.

        :param function: A test function that asks for `runs`. Its docstring words the claim in reports.
        :param alpha: The most that the chance may be of supporting a false claim, or of refuting a true one.
        :param on_fake: The verdict that a fake study must reach, or a mapping from a fake's name to its verdict.
        """
        if not 0 < alpha < 0.5:
            raise ForklabError(f"alpha must lie between 0 and 0.5, not {alpha!r}.")
        for verdict in on_fake.values() if isinstance(on_fake, Mapping) else [on_fake]:
            if verdict is not None and verdict not in VERDICTS:
                raise unknown("verdict", verdict, VERDICTS)
        for fake in on_fake if isinstance(on_fake, Mapping) else ():
            if fake not in self.fakes:
                raise unknown("fake", fake, self.fakes)

        def decorate(function: F) -> F:
            return self._add("hypothesis", function, alpha, on_fake)

        return decorate(function) if function else decorate

    def scorer(self, function: F) -> F:
        """A function `(run, model)` that returns further measures of a finished run, by code or a judge model."""
        _check_arguments(function, "A scorer takes (run, model)")
        self.scorers.append(function)
        return function

    def configure(self, function: F) -> F:
        """A function that gets pytest's config at collection, and may set `design`, `seal` or `settings` from options.

        Where an option changes the prompts, set `study_suffix` too: it is added to the study's default name.
        `check_on_fake = False` waives `on_fake`, and `judged = False` leaves the hypotheses out altogether.
        """
        self.configurers.append(function)
        return function

    def _add(self, kind: Kind, function: F, alpha: float = 0.05, on_fake: OnFake = None) -> F:
        part = Part(self, kind, function, alpha, on_fake)
        if hasattr(part.function, "forklab_part"):
            raise ForklabError(f"{part.name} is already part of an experiment. Write one function for each.")
        for other in self.parts:
            if other.kind == part.kind == "trial":
                raise ForklabError(f"The experiment {self.name!r} has two trials, {other.name} and {part.name}.")
            if other.name == part.name:
                raise ForklabError(f"The experiment {self.name!r} has two tests named {part.name}.")
        self.parts.append(part)
        part.function.forklab_part = part  # type: ignore[attr-defined]
        return function


def _pattern(given: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(given)
    except (re.error, TypeError) as error:
        raise ForklabError(f"ignore takes regular expressions, and {given!r} is not one: {error}.") from None


def _check_arguments(function: Callable[..., Any], wanted: str) -> None:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        name = getattr(function, "__name__", "this one")
        raise ForklabError(f"{wanted}, but {name} takes {inspect.signature(function)}.") from None


def folder_name(kind: str, name: str) -> str:
    """`name`, if it is safe as the name of a folder."""
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]{0,99}", name)):
        raise ForklabError(f"The {kind} name {name!r} becomes a folder: use up to 100 letters, digits, '_', '-', '.'.")
    return name
