"""The `model` fixture."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from ..calls.log import BRANCH, CallLog
from ..calls.stop import Unrecorded
from ..providers import resolve
from ..records.call import Call
from .conversation import Conversation, Options
from .prompts import Prompt

if TYPE_CHECKING:
    from anthropic import Anthropic, AsyncAnthropic
    from pydantic import BaseModel

T = TypeVar("T")
R = TypeVar("R")
Form = TypeVar("Form", bound="BaseModel")

DEFAULT_MODEL = "claude-sonnet-5-5"
MAX_OVERLAP = 64


class Model:
    """The model as one run sees it. Ask for the `model` fixture rather than making one.

    `id` is its name, for an agent that has to state one.
    """

    def __init__(self, log: CallLog, id: str, effort: str | None, max_tokens: int, scorer: str | None = None) -> None:
        self.id = id
        self._log, self._effort, self._max_tokens, self._scorer = log, effort, max_tokens, scorer

    def __repr__(self) -> str:
        return f"<Model {self.id}>"

    @overload
    def run(self, prompt: Prompt, *, submit: type[Form], **options: Unpack[Options]) -> Form: ...
    @overload
    def run(self, prompt: Prompt, *, submit: None = None, **options: Unpack[Options]) -> str: ...
    def run(self, prompt: Prompt, *, submit: Any = None, **options: Unpack[Options]) -> Any:
        """Run the tool loop on one prompt, and return the validated `submit` instance, or else the reply's text.

        A refusal, a cut-off reply or a missing submission raises `Unanswered`.

        :param prompt: A string, or a list of strings and the `Path`s of images and PDFs.
        :param submit: A pydantic model, offered as the tool `submit_<its name in snake case>`.
        :param options: Any of those below.
        :param system: The system prompt.
        :param tools: Typed functions, sync or async, described by their docstrings, or `(schema, function)` pairs.
        :param check: Gets the submission, and may raise `ValueError(reason)` to send it back.
        :param skills: Paths, or `Skill`s.
        :param role: Tags the calls.
        :param model: A model id, in place of the experiment's.
        :param effort: In place of the experiment's.
        :param max_tokens: In place of the experiment's.
        :param max_turns: The most calls for one prompt; 20 by default.
        :param max_send_backs: The most replies sent back for one prompt; 2 by default.
        """
        return self.conversation(submit=submit, **options).say(prompt)

    @overload
    def conversation(self, *, submit: type[Form], **options: Unpack[Options]) -> Conversation[Form]: ...
    @overload
    def conversation(self, *, submit: None = None, **options: Unpack[Options]) -> Conversation[str]: ...
    def conversation(self, *, submit: Any = None, **options: Unpack[Options]) -> Conversation[Any]:
        """A history with the model: each `say(text)` returns what `run` returns.

        :param submit: A pydantic model that each answer must fill.
        :param options: As for `run`.
        """
        provider, model = resolve(options.pop("model", None) or self.id, self._log.providers)
        effort = options.pop("effort", None) or provider.wire.effort_for(model, self._effort)
        max_tokens = options.pop("max_tokens", self._max_tokens)
        rest: Any = options
        return Conversation(
            self._log, provider, model, scorer=self._scorer, effort=effort, max_tokens=max_tokens, submit=submit, **rest
        )

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """`function` of each item. The calls overlap when live. Every item has its turn before an error is raised.

        :param function: Takes one item, and may call the model.
        :param items: Their order is that of the results.
        """

        def branch(index: int, item: T) -> R:
            BRANCH.set((*BRANCH.get(), index))
            return function(item)

        branches = [partial(copy_context().run, branch, index, item) for index, item in enumerate(items)]
        if self._log.source.overlaps:
            with ThreadPoolExecutor(MAX_OVERLAP) as pool:
                futures = [pool.submit(work) for work in branches]
        else:
            futures = [_in_turn(work) for work in branches]
        return [future.result() for future in futures]

    @property
    def calls(self) -> list[Call]:
        """The calls that this run has made so far, replayed ones included."""
        return [call for call in self._log.calls if call.scorer == self._scorer]

    @property
    def env(self) -> dict[str, str]:
        """The variables that send a process's model calls to this run, for one that does not inherit them.

        They hold a loopback address and a token for this run, never a real key.
        """
        return dict(self._log.env)

    @cached_property
    def client(self) -> Anthropic:
        """A real SDK client whose Messages calls are this run's: faked, recorded, capped and replayed."""
        from ..calls.clients import bound_client

        return bound_client(self._log)

    @cached_property
    def async_client(self) -> AsyncAnthropic:
        """`client`, for an async agent."""
        from ..calls.clients import bound_async_client

        return bound_async_client(self._log)


def _in_turn(work: Callable[[], R]) -> Future[R]:
    future: Future[R] = Future()
    try:
        future.set_result(work())
    except (Exception, Unrecorded) as error:
        future.set_exception(error)
    return future
