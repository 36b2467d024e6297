"""The API without its HTTP: accept a request, answer it, and put it on the bill."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Set
from hashlib import sha256
from importlib import import_module
from typing import Any

from . import rules
from .answers import tool_loop
from .cache import Cache, input_usage
from .models import ANY_MODEL, MODELS, Json, Model, prompt_tokens
from .prompt import Prompt
from .replies import complete
from .wire import ApiError, no_such_model

_NO_WORDS = {"id", "tool_use_id", "signature", "cache_control", "type"}


class Account:
    def __init__(self) -> None:
        self.answer: Callable[[Json], Json] = tool_loop
        """Needs only `content`. It runs in the server's thread, so it must not wait."""
        self.models: dict[str, Model] = dict(MODELS)
        self.default_geo = "global"
        """The workspace's `inference_geo`, for requests that state none."""
        self.cache = Cache()
        self.requests: list[Json] = []
        self.warmings: list[Json] = []
        self.rejected: list[str] = []
        """The message of each refusal by the API's rules. Injected faults are not among them."""
        self.bill_usd = 0.0
        self.list_price_usd = 0.0
        """What `requests` would have cost with no cache and no batch."""
        self.tokens_in = 0
        self.tokens_out = 0
        self.crashes: list[Exception] = []
        """Exceptions in the stand-in or in a test's callback. The fixture raises the first."""
        self._thought_before: set[tuple[str, str]] = set()
        self._recorded = ""

    def speak(self, fake: Callable[..., Any], seed: int = 0) -> None:
        """Answer in the voice of a forklab fake, with a new sample each time.

        A sample depends on what was asked and how often, so the order in which requests arrive changes no result.
        """
        voice = import_module("pytest_forklab.calls.fakes").fake_reply
        wire = import_module("pytest_forklab.providers").WIRES["anthropic"]
        asked: Counter[str] = Counter()

        def answer(body: Json) -> Json:
            words = sha256(ascii([*_words([body.get("system"), body["messages"]])]).encode()).hexdigest()
            asked[words] += 1
            message = voice(fake, wire, body, random.Random(f"{seed} {words} {asked[words]}"))
            return {key: message[key] for key in ("content", "stop_reason", "stop_details") if key in message}

        self.answer = answer

    def accept(self, body: Json, fields: Set[str] = rules.FIELDS, *, any_model: bool = False) -> tuple[Model, Prompt]:
        """Raises ApiError where the real API would refuse."""
        rules.check_fields(body, "", {"model", "messages", "max_tokens"} & fields, fields)
        model = self.models.get(body["model"], ANY_MODEL if any_model else None)
        if model is None:
            raise no_such_model(body["model"])
        rules.check(body, model)
        prompt = Prompt(body)
        prompt.check_thinking(self._thought_before, self._recorded)
        if prompt.tokens > 1_000_000:
            raise ApiError(f"prompt is too long: {prompt.tokens} tokens > 1000000 maximum")
        return model, prompt

    def draft(self, body: Json, model: Model, prompt: Prompt) -> Json:
        """A reply that is neither cached nor billed, for a stream that will break."""
        return complete(self.answer(body), body, model, prompt, input_usage(prompt.tokens))

    def sell(self, body: Json, model: Model, prompt: Prompt, *, batch: bool = False) -> tuple[Json, Callable[[], None]]:
        """The billed reply, and the function to call when its response begins."""
        warming = body["max_tokens"] == 0
        usage, begin = self.cache.use(body, prompt, model.cache_minimum)
        answer = {"content": [], "stop_reason": "max_tokens"} if warming else self.answer(body)
        message = complete(answer, body, model, prompt, usage)
        usage, content = message["usage"], message["content"]
        if content and content[0]["type"] == "thinking":
            self._thought_before.update((prompt.signature, block["id"]) for block in content if "id" in block)
        if batch:
            usage["service_tier"] = "batch"
        priced = self.models.get(message["model"], model)
        usage["inference_geo"] = body.get("inference_geo") or self.default_geo
        self.bill_usd += priced.cost(usage) / (2 if batch else 1) * (1.1 if usage["inference_geo"] == "us" else 1)
        if warming:
            self.warmings.append(body)
        else:
            self.list_price_usd += priced.list_price(usage)
            self.tokens_in += prompt_tokens(usage)
            self.tokens_out += usage["output_tokens"]
            self.requests.append(body)
        return message, begin

    def _refuse(self, error: Exception) -> ApiError:
        if isinstance(error, ApiError):
            self.rejected.append(str(error))
            return error
        self.crashes.append(error)
        # A 400, so that nobody retries it.
        return ApiError(f"the stand-in crashed: {error!r}")


def _words(value: object) -> Iterator[object]:
    """The values within, without the ids, signatures and cache marks that differ from one study to the next."""
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in _NO_WORDS]
    if isinstance(value, list):
        for item in value:
            yield from _words(item)
    else:
        yield value
