"""The stand-in's /v1/responses and /v1/chat/completions, with their own key, rules, cache and prices.

They share the stand-in's settings and counters. `api.answer` gets and gives the Messages shape here too, so one answer
serves every format; a tool call's input may also be text, for arguments that are not JSON. `api.requests` gets the
bodies as they were sent.
"""

import hashlib
import json
from typing import TYPE_CHECKING, Any

from aiohttp import web

from . import openai_replies as replies
from .models import Json
from .openai_requests import OPENAI_MODELS, OpenAIModel, effort_of, read_chat, read_responses
from .wire import ApiError, hang_up, new_id, parse

if TYPE_CHECKING:
    from .server import StandIn

REASONING_TOKENS = 8
ATTACHMENT_TOKENS = 800
CACHE_MINIMUM = 1024
# For each name that `api.fault` may give: status, type, code and message.
_FAULTS = {
    "rate_limit": (429, "requests", "rate_limit_exceeded", "Rate limit reached for requests per min (RPM)."),
    "overloaded": (503, "server_error", "server_is_overloaded", "The engine is currently overloaded."),
    "server_error": (500, "server_error", None, "The server had an error while processing your request."),
    "bad_key": (401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    "no_credit": (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
    "spend_limit": (400, "invalid_request_error", "billing_hard_limit_reached", "Billing hard limit has been reached."),
    "tier_cap": (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
    "unknown_model": (404, "invalid_request_error", "model_not_found", "The model does not exist."),
}
_WITHOUT_STREAM = {"stream_error": "overloaded", "stream_cut": "drop"}


class OpenAISide:
    key = "sk-proj-stand-in-dummy-key"

    def __init__(self, api: "StandIn") -> None:
        self.models = dict(OPENAI_MODELS)
        self.bill_usd = 0.0
        """The part of `api.bill_usd` that was sold here."""
        self.routes = [web.post("/v1/responses", self._serve), web.post("/v1/chat/completions", self._serve)]
        self.routes.append(web.post("/v1/responses/input_tokens", self._count_tokens))
        self.projects: list[str | None] = []
        """The OpenAI-Project header of each call that was sold."""
        self._api = api
        self._reasoning: dict[str, str] = {}
        self._cached: set[bytes] = set()

    def environment(self) -> dict[str, str]:
        """The variables that point each of OpenAI's compatible presets here."""
        urls = {f"{name}_BASE_URL": f"{self._api.url}/v1" for name in ("OPENAI", "GOOGLE", "OPENROUTER", "OLLAMA")}
        return urls | {f"{name}_API_KEY": self.key for name in ("OPENAI", "GEMINI", "OPENROUTER")}

    def accept(self, body: Json, *, chat: bool) -> Json:
        """The request in the Messages shape. Raises ApiError where the real API would refuse."""
        model = self.models[body["model"]]
        try:
            return read_chat(body, model) if chat else read_responses(body, model, self._reasoning)
        except KeyError as error:
            raise ApiError(f"Missing required parameter: {error}.") from None

    async def _serve(self, request: web.Request) -> web.Response:
        api, chat = self._api, request.path.endswith("completions")
        attempt, api.attempts = api.attempts, api.attempts + 1
        try:
            body = parse(await request.read())
            model = self.models.get(body.get("model", ""))
            if request.headers.get("authorization") != f"Bearer {self.key}" and not (model and model.maker == "local"):
                api.rejected.append("invalid API key")
                return self._error(*_FAULTS["bad_key"])
            if api._verbatim:
                return api._serve_verbatim(body)
            if model is None:
                api.rejected.append(f"model: {body.get('model')}")
                return self._error(*_FAULTS["unknown_model"])
            asked = self.accept(body, chat=chat)
        except ApiError as error:
            api.rejected.append(str(error))
            return self._error(400, "invalid_request_error", None, str(error))

        fault = api.fault(attempt, body)
        if not fault and api.max_in_flight is not None and api.in_flight >= api.max_in_flight:
            fault = "rate_limit"
        broken_stream = fault in _WITHOUT_STREAM and body.get("stream")
        if fault and fault != "drop_billed" and not broken_stream:
            return self._fail(request, _WITHOUT_STREAM.get(fault, fault))

        said = self._say(body, asked, model)
        reply = (
            replies.chat_reply(said, like_google=model.maker == "google")
            if chat
            else replies.responses_reply(said, body)
        )
        stream = replies.chat_stream(reply, body) if chat else replies.responses_stream(reply)
        if broken_stream:
            return _respond(stream[0] + (_stream_error(chat) if fault == "stream_error" else ""))
        self._sell(body, said, model, reply)
        self.projects.append(request.headers.get("openai-project"))
        await api._think(body)
        return hang_up(request) if fault else _respond("".join(stream) if body.get("stream") else reply)

    async def _count_tokens(self, request: web.Request) -> web.Response:
        asked = self.accept(parse(await request.read()), chat=False)
        count = _tokens([asked.get("tools"), asked.get("system"), asked["messages"]])
        return _respond({"object": "response.input_tokens", "input_tokens": count})

    def _say(self, body: Json, asked: Json, model: OpenAIModel) -> replies.Said:
        answer = self._api.answer(asked)
        text = "".join(block["text"] for block in answer["content"] if block["type"] == "text")
        calls = [
            (block["name"], block["input"] if isinstance(block["input"], str) else json.dumps(block["input"]))
            for block in answer["content"]
            if block["type"] == "tool_use"
        ]
        stated, limit = answer.get("usage") or {}, asked["max_tokens"]
        reasoning = REASONING_TOKENS if effort_of(body, model) else 0
        output = stated.get("output_tokens", reasoning + _tokens([text, calls]))
        cut_off = output > limit or answer.get("stop_reason") == "max_tokens"
        if cut_off:
            text, calls = text[: limit * 4], [(name, arguments[: len(arguments) // 2]) for name, arguments in calls]
        tokens_in, cached = (stated["input_tokens"], 0) if "input_tokens" in stated else self._read(asked)
        output = min(output, limit)
        return replies.Said(
            model=answer.get("model", body["model"]),
            text=text,
            calls=calls,
            refusal="I can't assist with that." if answer.get("stop_reason") == "refusal" else None,
            cut_off=cut_off,
            tokens_in=tokens_in,
            cached=cached,
            written=tokens_in - cached if model.cache_write and tokens_in >= CACHE_MINIMUM else 0,
            tokens_out=output,
            reasoning_tokens=min(reasoning, output),
        )

    def _read(self, asked: Json) -> tuple[int, int]:
        """The prompt's tokens, and those of its longest start that was seen before. Caching needs no marks here."""
        prefix, total, cached = hashlib.sha256(asked["model"].encode()), 0, 0
        for part in ([asked.get("tools"), asked.get("system")], *asked["messages"]):
            prefix.update(json.dumps(part).encode())
            total += _tokens(part)
            if prefix.digest() in self._cached and total >= CACHE_MINIMUM:
                cached = total // 128 * 128
            self._cached.add(prefix.digest())
        return total, cached

    def _sell(self, body: Json, said: replies.Said, model: OpenAIModel, reply: Json) -> None:
        api, fresh = self._api, said.tokens_in - said.cached - said.written
        for_input = fresh * model.input + said.cached * model.cache_read + said.written * (model.cache_write or 0)
        cost = (for_input + said.tokens_out * model.output) / 1e6
        self.bill_usd += cost
        api.bill_usd += cost
        api.list_price_usd += (said.tokens_in * model.input + said.tokens_out * model.output) / 1e6
        api.tokens_in += said.tokens_in
        api.tokens_out += said.tokens_out
        api.requests.append(body)
        for item in reply.get("output", ()):
            if item["type"] == "reasoning":
                self._reasoning[item["id"]] = item["encrypted_content"]
        api.on_request(body)

    def _fail(self, request: web.Request, fault: str) -> web.Response:
        if fault == "drop":
            return hang_up(request)
        return _respond({"ok": True}) if fault == "junk" else self._error(*_FAULTS[fault])

    def _error(self, status: int, kind: str, code: str | None, message: str) -> web.Response:
        response = _respond({"error": {"message": message, "type": kind, "param": None, "code": code}}, status)
        if status >= 429 and code != "insufficient_quota" and self._api.retry_after_ms is not None:
            response.headers["retry-after-ms"] = str(self._api.retry_after_ms)
        return response


def _tokens(value: Any) -> int:
    if isinstance(value, dict):
        return ATTACHMENT_TOKENS if value.get("type") == "base64" else sum(map(_tokens, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(_tokens, value))
    return -(-len(str(value or "")) // 4)


def _stream_error(chat: bool) -> str:
    error = {"code": "server_error", "message": "The server had an error while processing your request."}
    if chat:
        return f"data: {json.dumps({'error': error | {'type': 'server_error'}})}\n\n"
    return f"event: error\ndata: {json.dumps(error | {'type': 'error', 'sequence_number': 1})}\n\n"


def _respond(body: Json | str, status: int = 200) -> web.Response:
    text, kind = (body, "text/event-stream") if isinstance(body, str) else (json.dumps(body), "application/json")
    return web.Response(
        body=text.encode(), status=status, headers={"x-request-id": new_id("req"), "content-type": kind}
    )
