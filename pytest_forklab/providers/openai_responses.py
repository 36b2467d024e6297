"""OpenAI's Responses API."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from . import openai_common as common
from . import openai_rules as rules
from .neutral import Json, blocks_of, first_fault, has_usage, text_of
from .openai_common import given
from .wire import DEFAULT_EFFORT, server_sent

_USAGE = ("input_tokens", "output_tokens")
_RENAMED = {
    "messages": "input",
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning.effort",
    "response_format": "text.format",
}
_ON_SERVER = "the history would be on the server, out of the records and the cap. Send it whole in `input`"
_UNRECORDABLE = {
    "previous_response_id": _ON_SERVER,
    "conversation": _ON_SERVER,
    "prompt": "a stored prompt is out of the records and the cap. Send its text in `instructions`",
    "background": "the reply would be fetched later, out of the records and the cap",
}


class ResponsesWire(common.OpenAIWire):
    """The Responses format. `Wire` documents the methods."""

    name = "openai-responses"
    path = "/responses"
    history = "input"

    def turn(self, reply: Json) -> list[Json]:
        return list(reply["output"])

    def view_request(self, request: Json) -> Json:
        setup, items = self.split(request)
        system = [text_of(common.view_content(item["content"])) for item in setup.get("input", ())]
        return common.view_request(
            request,
            map(_view_item, items),
            system=[request.get("instructions") or "", *system],
            limit=self.max_output(request),
            effort=(request.get("reasoning") or {}).get("effort"),
            format=(request.get("text") or {}).get("format") or {},
        )

    def view_reply(self, reply: Json) -> Json:
        content = [block for item in reply["output"] for block in blocks_of(_view_item(item)["content"])]
        parts = [part for item in reply["output"] if item["type"] == "message" for part in item["content"]]
        cut_by = (reply.get("incomplete_details") or {}).get("reason") or "incomplete"
        return common.view_message(
            reply,
            content,
            common.view_usage(reply["usage"], *_USAGE),
            refusal=next((part["refusal"] for part in parts if part["type"] == "refusal"), None),
            cut_by=cut_by if reply["status"] == "incomplete" else None,
        )

    def max_output(self, request: Json) -> int | None:
        return request.get("max_output_tokens")

    def fault_in(self, request: Json) -> str | None:
        return first_fault(self._faults_in(request))

    def _faults_in(self, request: Json) -> Iterator[str]:
        yield from (f"the Responses API takes {new}, not {old}" for old, new in _RENAMED.items() if old in request)
        yield from rules.faults_in(request, self.view_request(request))
        if (limit := self.max_output(request)) is not None and limit < 16:
            yield "max_output_tokens must be at least 16"
        for item, following in pairwise([*self.split(request)[1], {"role": "user"}]):
            if item.get("type") == "reasoning" and following.get("role") == "user":
                yield "a reasoning item must be followed by the message or tool call that came with it"

    def unrecordable(self, request: Json) -> str | None:
        if field := next(filter(request.get, _UNRECORDABLE), None):
            return f"`{field}`: {_UNRECORDABLE[field]}"
        if any(item.get("type") == "item_reference" for item in self.split(request)[1]):
            return f"`item_reference`: {_ON_SERVER}, which most clients do with `store: false`"
        return None

    def is_reply(self, reply: object) -> bool:
        return (
            isinstance(reply, dict)
            and reply.get("status") in ("completed", "incomplete")
            and has_usage(reply, *_USAGE)
            and isinstance(reply.get("output"), list)
            and self._is_readable(reply)
            and all(isinstance(item["type"], str) for item in reply["output"])
        )

    def with_usage(self, reply: Json) -> Json:
        return common.with_usage(reply, *_USAGE)

    def without_echo(self, reply: Json) -> Json:
        return reply | {key: empty for key, empty in (("instructions", None), ("tools", [])) if reply.get(key)}

    def error_in(self, body: Json) -> Json | None:
        if body.get("type") == "error":
            return common.error_of(body.get("error") or body)
        return common.error_of(body.get("response", body).get("error"))

    def streamed(self, request: Json) -> Json:
        return {**request, "stream": True}

    def assemble(self, events: Iterable[Json]) -> Json | None:
        for event in events:
            if event.get("type") in ("response.completed", "response.incomplete"):
                return dict(event["response"])
        return None

    def spell_out(self, reply: Json, request: Json) -> str:
        events = (event | {"sequence_number": number} for number, event in enumerate(_events(reply)))
        return server_sent(events, named=True)

    def effort_for(self, model: str, stated: str | None) -> str | None:
        # The default differs between models, so it is sent and recorded. The pro models do not all take it.
        return rules.effort_for(
            model, stated or (DEFAULT_EFFORT if rules.reasons(model) and "-pro" not in model else None)
        )

    def setup(self, model: str, *, max_tokens: int, effort: str | None, system: str | None, tools: list[Json]) -> Json:
        # Nothing is kept on the server: reasoning comes back encrypted, and is sent on with the history.
        return {"model": model, "max_output_tokens": max_tokens, "store": False} | given(
            reasoning=given(effort=effort),
            include=rules.reasons(model) and ["reasoning.encrypted_content"],
            instructions=system,
            tools=[{"type": "function", **common.function_of(tool), "strict": False} for tool in tools],
        )

    def user_items(self, blocks: list[Json]) -> list[Json]:
        results = [block for block in blocks if block["type"] == "tool_result"]
        items = [{"type": "function_call_output", "call_id": r["tool_use_id"], "output": _output(r)} for r in results]
        said = blocks[len(results) :]
        plain = len(said) == 1 and said[0]["type"] == "text"
        message: Json = {"role": "user", "content": said[0]["text"] if plain else [_part(block) for block in said]}
        return [*items, message] if said else items

    def resend(self, reply: Json) -> list[Json]:
        items = self.turn(reply)
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        return items

    def reply_from(self, message: Json, request: Json) -> Json:
        stem = message["id"].removeprefix("msg_")
        blocks = message["content"]
        if refusal := common.refusal_of(message):
            blocks = [*blocks, {"type": "refusal", "refusal": refusal}]
        cut_off = common.is_cut_off(message)
        return {
            "id": f"resp_{stem}",
            "object": "response",
            "created_at": 1,
            "model": message["model"],
            "status": "incomplete" if cut_off else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
            "output": [item for index, block in enumerate(blocks) if (item := _item(block, f"{stem}_{index}"))],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": common.usage_from(message["usage"], *_USAGE),
        }


def _output(result: Json) -> str | list[Json]:
    text, attachments = common.result_text(result), common.attachments_of(result)
    return [_part(block) for block in [*blocks_of(text or None), *attachments]] if attachments else text


def _part(block: Json) -> Json:
    if block["type"] == "image":
        return {"type": "input_image", "image_url": common.data_url(block), "detail": "auto"}
    if block["type"] == "document":
        return {"type": "input_file", "filename": "document.pdf", "file_data": common.data_url(block)}
    return {"type": "input_text", "text": block["text"]}


def _item(block: Json, stem: str) -> Json | None:
    """The output item for a neutral block, if this format has one."""
    match block["type"]:
        case "tool_use":
            call = {"call_id": block["id"], "name": block["name"], "arguments": common.arguments_of(block)}
            return {"type": "function_call", "id": f"fc_{stem}", "status": "completed", **call}
        case "thinking":
            summary = [{"type": "summary_text", "text": block["thinking"]}] if block["thinking"] else []
            return {"type": "reasoning", "id": f"rs_{stem}", "summary": summary, "encrypted_content": stem}
        case "text":
            part = {"type": "output_text", "text": block["text"], "annotations": []}
        case "refusal":
            part = block
        case _:
            return None
    return {"type": "message", "id": f"msg_{stem}", "status": "completed", "role": "assistant", "content": [part]}


def _view_item(item: Json) -> Json:
    match kind := item.get("type") or "message":
        case "message":
            role = "system" if common.is_system(item) else item["role"]
            return {"role": role, "content": common.view_content(item["content"])}
        case "function_call_output" | "custom_tool_call_output":
            return {"role": "user", "content": [common.view_result(item["call_id"], item["output"])]}
        case "function_call":
            block = common.view_use(item["call_id"], item["name"], item["arguments"])
        case "custom_tool_call":
            block = common.view_use(item["call_id"], item["name"], {"input": item["input"]})
        case "reasoning":
            parts = item.get("summary") or item.get("content") or ()
            block = {"type": "thinking", "thinking": "\n\n".join(part["text"] for part in parts)}
        case _:
            block = item
    return {"role": "user" if kind.endswith(("_output", "_response")) else "assistant", "content": [block]}


def _events(reply: Json) -> Iterator[Json]:
    begun: Json = reply | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.in_progress", "response": begun}
    for index, item in enumerate(reply["output"]):
        emptied: dict[str, Json] = {
            "message": {"content": [], "status": "in_progress"},
            "function_call": {"arguments": "", "status": "in_progress"},
            "reasoning": {"summary": []},
        }
        yield {
            "type": "response.output_item.added",
            "output_index": index,
            "item": item | emptied.get(item["type"], {}),
        }
        for kind, fields in _item_events(item):
            yield {"type": f"response.{kind}", "item_id": item.get("id"), "output_index": index, **fields}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{reply['status']}", "response": reply}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "function_call":
        yield "function_call_arguments.delta", {"delta": item["arguments"]}
        yield "function_call_arguments.done", {"arguments": item["arguments"], "name": item["name"]}
    elif item["type"] == "reasoning":
        for index, part in enumerate(item.get("summary") or ()):
            yield from _part_events("reasoning_summary_part", "reasoning_summary_text", part, {"summary_index": index})
    elif item["type"] == "message":
        for index, part in enumerate(item["content"]):
            if part["type"] in ("output_text", "refusal"):
                yield from _part_events("content_part", part["type"], part, {"content_index": index, "logprobs": []})


def _part_events(outer: str, inner: str, part: Json, place: Json) -> Iterator[tuple[str, Json]]:
    key = "refusal" if inner == "refusal" else "text"
    yield f"{outer}.added", place | {"part": part | {key: ""}}
    yield f"{inner}.delta", place | {"delta": part[key]}
    yield f"{inner}.done", place | {key: part[key]}
    yield f"{outer}.done", place | {"part": part}
