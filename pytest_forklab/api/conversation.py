"""The tool loop: send the history, run the tools that the reply calls, and go on until there is an answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from pydantic import BaseModel

from ..calls.log import CallLog
from ..errors import ForklabError, Unanswered, unknown
from ..providers import Provider
from ..records import format_1
from ..records.call import Call, Json
from .arguments import checked, model_validator
from .prompts import Prompt, prompt_blocks
from .skills import Skills, SkillTools, as_skills, opened_measures, system_prompt
from .tools import GivenTool, Tool, submit_definition

T = TypeVar("T")

# Every word that the loop says is part of recorded requests: changing one stops old studies from replaying.
SUBMIT_NOW = "Give your answer by calling the {} tool."
ANSWER_NOW = "Your reply was empty. Please answer."
NOT_ACCEPTED = "Not accepted. Mend this and submit again:\n{}"
SUBMIT_ONCE = "You submitted several different answers. Submit exactly one."
ACCEPTED = "Received."
NO_SUCH_TOOL = "There is no such tool."


class LoopOptions(TypedDict, total=False):
    """The options that `model.run` and `model.conversation` pass on to the tool loop unchanged."""

    system: str | None
    tools: Iterable[GivenTool]
    check: Callable[[Any], object] | None
    skills: Skills
    role: str | None
    max_turns: int
    max_send_backs: int


class Options(LoopOptions, total=False):
    """The options of `model.run` and `model.conversation`, besides `submit`."""

    model: str | None
    effort: str | None
    max_tokens: int


class Conversation(Generic[T]):
    """One history with a model, made by `model.conversation`.

    The history only grows, since a provider signs the model's thinking over all that came before it.
    """

    def __init__(
        self,
        log: CallLog,
        provider: Provider,
        model: str,
        *,
        scorer: str | None,
        effort: str | None,
        max_tokens: int,
        submit: type[BaseModel] | None,
        **options: Unpack[LoopOptions],
    ) -> None:
        for name in options.keys() - Options.__optional_keys__:
            raise unknown("option", name, sorted({"submit", *Options.__optional_keys__}))
        if submit is not None and not (isinstance(submit, type) and issubclass(submit, BaseModel)):
            raise ForklabError(f"submit takes a pydantic model class, not {submit!r}.")
        self._log, self._provider, self._scorer, self._submit = log, provider, scorer, submit
        self._role, self._check = options.get("role"), options.get("check")
        self._max_turns, self._max_send_backs = options.get("max_turns", 20), options.get("max_send_backs", 2)
        self._history: list[Json] = []
        self._unsent: list[Json] = []

        skills = as_skills(options.get("skills"))
        self._skill_tools = SkillTools(skills)

        functions = options.get("tools") or ()
        if not isinstance(functions, Iterable):
            raise ForklabError("tools takes a list of functions, as in tools=[look_up].")
        tools = [Tool.of(function) for function in functions]
        tools += map(Tool.of, self._skill_tools.functions)
        self._tools = {tool.definition["name"]: tool for tool in tools}
        definitions = [tool.definition for tool in tools] + ([submit_definition(submit)] if submit else [])
        self._submit_name = definitions[-1]["name"] if submit else None
        names = [definition["name"] for definition in definitions]
        if len(set(names)) < len(names):
            raise ForklabError(f"Two tools share a name among {', '.join(names)}. Rename one.")
        system = system_prompt(options.get("system"), skills)
        self._setup = provider.wire.setup(model, max_tokens=max_tokens, effort=effort, system=system, tools=definitions)

    def say(self, text: Prompt) -> T:
        """Say `text`, and return the validated submission, or the reply's text where nothing is to be submitted.

        `text` is a string, or a list of strings and the `Path`s of images and PDFs.
        """
        self._unsent += prompt_blocks(text)
        send_backs = 0
        for _ in range(self._max_turns):
            answer, fault = self._turn()
            if answer is not None:
                self._measure_skills()
                return answer  # type: ignore[no-any-return]
            send_backs += fault is not None
            if send_backs > self._max_send_backs:
                raise Unanswered("no_submission", f"still no answer that fits after {send_backs} tries: {fault}")
        raise Unanswered("no_submission", f"no answer in {self._max_turns} turns (max_turns)")

    def _turn(self) -> tuple[Any, str | None]:
        """One call. Gives the answer if there is one, or else why the reply is sent back, if it is."""
        wire = self._provider.wire
        if self._unsent:
            self._history += wire.user_items(self._unsent)
            self._unsent = []
        request = wire.join(self._setup, list(self._history))
        call = self._log.call(self._provider, request, role=self._role, scorer=self._scorer)
        if unanswered := why_unanswered(call.message):
            raise unanswered
        if call.message["stop_reason"] == "schema_enforcement_failed":
            return None, "the reply did not follow the schema"
        # A reply that format 1 recorded is treated as it was then, so that its run replays.
        old_calls = self._log.recording.old_calls
        self._history += format_1.resent(call.reply) if old_calls.get(call.id) else wire.resend(call.reply)
        if uses := [block for block in call.message["content"] if block["type"] == "tool_use"]:
            return self._answer_tools(call, uses, parse_strings=call.id not in old_calls)
        if call.message["stop_reason"] == "pause_turn":
            return None, None
        if call.text.strip() and not self._submit:
            return call.text, None
        self._unsent.append(
            {"type": "text", "text": SUBMIT_NOW.format(self._submit_name) if self._submit else ANSWER_NOW}
        )
        return None, f"the reply did not call {self._submit_name}" if self._submit else "the reply was empty"

    def _answer_tools(self, call: Call, uses: list[Json], *, parse_strings: bool) -> tuple[Any, str | None]:
        submitted = [use["input"] for use in uses if use["name"] == self._submit_name]
        answer, fault = self._check_submission(submitted, parse_strings)
        for use in uses:
            tool = self._tools.get(use["name"])
            if use["name"] == self._submit_name:
                result = {"content": NOT_ACCEPTED.format(fault) if fault else ACCEPTED, "is_error": bool(fault)}
            elif tool is None:
                result = {"content": NO_SUCH_TOOL, "is_error": True}
            elif tool.function in self._skill_tools.functions:
                # Never from the records, so that an edited skill changes the next request and is noticed.
                result = tool.execute(use["input"])
            else:
                result = self._log.tool(call, use, partial(tool.execute, use["input"], parse_strings=parse_strings))
            block = {"type": "tool_result", "tool_use_id": use["id"], "content": result["content"]}
            self._unsent.append(block | {"is_error": True} if result["is_error"] else block)
        return answer, fault

    def _check_submission(self, submitted: list[Json], parse_strings: bool) -> tuple[Any, str | None]:
        if not (submitted and self._submit):
            return None, None
        if any(other != submitted[0] for other in submitted):
            return None, SUBMIT_ONCE
        try:
            schema = submit_definition(self._submit)["input_schema"]
            answer = checked(submitted[0], model_validator(self._submit), schema, parse_strings=parse_strings)
            if self._check:
                self._check(answer)
        except ValueError as error:
            return None, str(error) or "it did not pass the check"
        return answer, None

    def _measure_skills(self) -> None:
        if self._skill_tools.functions and self._scorer is None:
            self._log.measure(opened_measures(self._log.measures.get("skills_opened", ()), self._skill_tools.opened))


def why_unanswered(message: Json) -> Unanswered | None:
    """Why `Call.message` is no answer, if it was refused or cut off. A cut-off tool call can look like a whole one."""
    reason = message["stop_reason"]
    if reason in ("end_turn", "tool_use", "stop_sequence", "pause_turn", "schema_enforcement_failed"):
        return None
    if reason == "refusal":
        return Unanswered("refused", (message.get("stop_details") or {}).get("explanation") or "the model declined")
    return Unanswered("truncated", f"the reply was cut off by {reason}")
