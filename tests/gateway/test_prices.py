"""What a call costs, by the product and by the verifier, and what is reserved for it."""

import asyncio
import base64
import json
import random
from contextlib import suppress

import pytest
import yaml

from pytest_forklab import ForklabError
from pytest_forklab.gateway import Prices, prices, stated_prices
from pytest_forklab.gateway.budget import Budget
from pytest_forklab.providers import known_providers
from pytest_forklab.records.files import now
from pytest_forklab.verify.prices import price

from .support import MODEL, Buying, SkippingLoop, message, respond

LOCAL = "http://127.0.0.1:9/v1"
VERTEX = "https://europe-west1-aiplatform.googleapis.com/v1"
USAGE = {"input_tokens": 1000, "output_tokens": 100}
CHAT = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}


def chat(model, **more):
    choice = {"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
    return {"model": model, "choices": [choice], "usage": CHAT} | more


def priced(name, requested, reply, *, url=None, stated=(), batch=False):
    """The cost in millionths of a dollar, on which the product and the verifier must agree. Nothing is sent."""
    urls = {f"{name.removesuffix('-chat').upper()}_BASE_URL": url} if url else {}
    provider = known_providers(urls, [f"mine={url or LOCAL}"])[name]
    line = Prices(stated_prices(stated)).bill(provider, requested, reply, batch=batch)
    line |= {"reply": reply, "provider": name, "wire": provider.wire.name, "endpoint": provider.address}
    assert price(line | {"at": now(), "batch": batch}, requested, line.get("prices", {})) == pytest.approx(
        line["cost_usd"]
    )
    return round(line["cost_usd"] * 1e6, 3)


@pytest.mark.parametrize(
    ("provider", "requested", "reply", "options", "micro_usd"),
    [
        ("anthropic", MODEL, message(725_777, 173_539), {}, 3_186_944),
        ("anthropic", MODEL, message(725_777, 173_539), {"batch": True}, 1_593_472),
        ("anthropic", "any", message(1000, 100), {"stated": [f"{MODEL}=3,7"], "batch": True}, 1850),
        ("anthropic", MODEL, message(usage=USAGE | {"inference_geo": "us"}), {}, 3300),
        ("anthropic", f"eu.anthropic.{MODEL}", message(1000, 100), {}, 3300),
        ("anthropic", f"global.anthropic.{MODEL}", message(1000, 100), {}, 3000),
        ("anthropic", MODEL, message(1000, 100), {"url": VERTEX}, 3300),
        ("anthropic", "smol", message(model="smol.gguf"), {"url": LOCAL}, 0),
        ("anthropic", "alias-at-a-proxy", message(1000, 100), {"url": LOCAL}, 3000),
        ("openai-chat", "gpt-5", chat("gpt-5-2025-08-07"), {}, 600 * 1.25 + 400 * 0.125 + 1000),
        ("openai-chat", "gpt-5", chat("gpt-5", service_tier="flex"), {}, 900),
        ("openai-chat", "gpt-5", chat("gpt-5"), {"stated": ["openai-chat:gpt-5=1,2,3,4"]}, 600 + 1600 + 200),
        ("openai-chat", "gpt-oss-20b", chat("gpt-oss-20b"), {"url": LOCAL}, 0),
        ("openrouter", "openai/gpt-5", chat("openai/gpt-5"), {}, 1800),
        ("openrouter", "some/model:free", chat("some/model:free"), {}, 0),
        ("ollama", "llama3.2", chat("llama3.2"), {}, 0),
        ("mine", "gpt-5", chat("gpt-5"), {}, 1800),
        ("mine", "llama-3.1-8b-instant", chat(None), {"url": "https://api.groq.com/openai/v1"}, 58),
    ],
)
def test_prices(provider, requested, reply, options, micro_usd):
    assert priced(provider, requested, reply, **options) == micro_usd


@pytest.mark.parametrize(("model", "url"), [("claude-unheard-of", LOCAL), ("house/model", "https://llm.example.com")])
def test_a_model_that_may_cost_money_needs_a_price(model, url):
    with pytest.raises(ForklabError, match=f"--forklab-price mine:{model}=IN,OUT"):
        priced("mine", model, chat(model), url=url)


@pytest.mark.parametrize(
    ("name", "index", "provider", "micro_usd"),
    [
        ("api_responses/sonnet55_tool_use.json", 0, "anthropic", 1774),
        ("api_responses/opus48_cache_write_then_read.yaml", 0, "anthropic", 2 * 5 + 1590 * 6.25 + 4 * 25),
        ("api_responses/opus48_cache_write_then_read.yaml", 1, "anthropic", 2 * 5 + 1590 * 0.5 + 4 * 25),
        ("api_responses/sonnet5_advisor_iterations.yaml", 0, "anthropic", 2390 * 2 + 121 * 10 + 2518 * 5 + 22 * 25),
        ("openai_responses/chat_google_call_without_id.yaml", 0, "google", 35 + (109 - 35) * 10),
        ("openai_responses/chat_tool_loop.yaml", 0, "openai-chat", None),
        ("openai_responses/responses_reasoning_tool_loop.yaml", 0, "openai", None),
    ],
)
def test_real_replies(shared, name, index, provider, micro_usd):
    from genai_prices import extract_usage

    text = (shared / "data" / name).read_text()
    reply = (
        json.loads(text) if "json" in name else yaml.safe_load(text)["interactions"][index]["response"]["parsed_body"]
    )
    if micro_usd is None:
        usage = extract_usage(reply, provider_id="openai", api_flavor="chat" if "chat" in provider else "responses")
        micro_usd = float(usage.calc_price().total_price) * 1e6
    stated = [f"{reply['model']}=1,10"] if provider == "google" else []
    assert priced(provider, reply["model"], reply, stated=stated) == pytest.approx(micro_usd)


def test_every_listed_model_costs_what_genai_prices_says():
    from genai_prices import Usage, calc_price
    from genai_prices.data import providers

    rng, checked = random.Random(0), 0
    for provider, model in [(each, model) for each in providers for model in each.models]:
        part = rng.choice([100, 30_000, 100_000])
        counts = {"input_tokens": 4 * part, "cache_write_tokens": 2 * part, "cache_write_1h_tokens": part}
        counts |= {"cache_read_tokens": part, "output_tokens": 77, "output_audio_tokens": 7, "web_searches": 2}
        terms = rng.choice([{}, {"processing": "batch"}, {"service_tier": "priority"}, {"speed": "fast"}])
        with suppress(LookupError, ValueError):
            due = calc_price(Usage(**counts), model.id, provider_id=provider.id, price_context=terms)
            if due.input_price:
                ours = prices.price(prices.Listing(provider.id, model.id, None, 1.0), counts, terms)
                assert ours == pytest.approx(float(due.total_price)), model.id
                checked += 1
    assert checked > 1000


def test_a_line_of_format_1_keeps_the_price_of_its_day():
    line = {"reply": message(usage=USAGE | {"inference_geo": "us"}), "at": "2027-01-02T08:00:00+00:00"}
    assert price(line, f"us.anthropic.{MODEL}", {}) == pytest.approx(0.003)


def test_a_reply_that_cannot_be_priced_is_kept_at_its_reservation(server, reserved):
    reply = message(usage=USAGE | {"cache_creation": {"ephemeral_1h_input_tokens": 5000}})
    server.answer = lambda handler: handler.send(200, reply)
    tried = Buying()
    line = tried.once()
    assert (tried.journal, line["reply"], [line["cost_usd"]]) == ([line], reply, reserved)
    assert price(line, MODEL, {}) == tried.gateway.spent
    assert "1 replies could not be priced" in tried.said()


def test_a_local_model_runs_under_a_cap_of_nothing(api):
    tried = Buying(cap=0)
    assert tried.finish(tried.run(0, 2, model="llama3.2", provider="ollama")) == 2
    assert tried.told == [f"llama3.2 at {api.url}/v1 is taken to cost nothing. See --forklab-price."]


@pytest.mark.parametrize(
    ("owners", "stated", "is_bought"),
    [
        ({"other.gguf": "llamacpp"}, [], True),
        ({"smart": "vllm", "other": "openai"}, [], True),
        ({"smart": "openai", "other": "vllm"}, [], False),
        ({}, [], True),
        ({"smart": "openai"}, ["mine:smart=0,0"], True),
    ],
)
def test_a_server_on_this_machine_is_free_unless_it_names_a_paid_provider(server, owners, stated, is_bought):
    listed = {"data": [{"id": name, "owned_by": owner} for name, owner in owners.items()]}
    server.answer = lambda handler: handler.send(200, listed if handler.command == "GET" else chat("smart"))
    tried = Buying(cap=0, endpoints=[f"mine={server.url}/v1"], prices=stated)
    assert tried.finish(tried.run(0, 2, provider="mine", model="smart")) == 2 * is_bought
    assert [request["method"] for request in server.requests] == ["GET"] * (not stated) + ["POST"] * 2 * is_bought
    assert is_bought or "--forklab-price mine:smart=IN,OUT" in tried.halted


@pytest.fixture
def reserved(monkeypatch):
    """The amount of each reservation."""
    amounts, reserve = [], Budget.reserve
    monkeypatch.setattr(Budget, "reserve", lambda self, run, usd: amounts.append(usd) or reserve(self, run, usd))
    return amounts


def saying(*blocks):
    return [{"role": "user", "content": list(blocks)}]


DATA = base64.b64encode(b"%PDF" + b"/Type /Page " * 10 + random.Random(0).randbytes(300_000)).decode()
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": DATA}}
PNG = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}
FILE = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{DATA}"}
BY_ID = {"name": "open", "input_schema": {"type": "object", "properties": {"file_id": {"type": "string"}}}}
CLEARING = {"betas": ["context"], "context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}


@pytest.mark.parametrize(
    ("provider", "changes", "at_most"),
    [
        ("anthropic", {"messages": saying(PDF)}, 0.11),
        ("anthropic", {"messages": saying(PNG, PNG)}, 0.05),
        ("anthropic", {"tools": [BY_ID]}, 0.01),
        ("anthropic", {"tools": [{"type": "computer_toolset_20260801"}]}, 0.03),
        ("anthropic", {"system": "Code. " * 8000, "max_tokens": 128_000, **CLEARING}, 1.6),
        ("openai", {"input": saying({"type": "input_file", **FILE})}, 0.01),
        ("openai-chat", {"messages": saying({"type": "file", "file": FILE})}, 0.01),
        ("openai", {"model": "gpt-6.2-sol", "max_output_tokens": None, "service_tier": "default"}, 1.3),
        ("openai-chat", {"model": "gpt-4o", "max_completion_tokens": None}, 2.2),
    ],
)
def test_a_reservation_is_close_and_never_below_the_bill(api, reserved, provider, changes, at_most):
    api.default_geo = "us"
    api.answer = lambda body: {"content": [{"type": "text", "text": "Hi."}], "usage": {"output_tokens": 128_000}}
    line = Buying(cache=True).once(provider, **changes)
    assert line["cost_usd"] == pytest.approx(api.bill_usd)
    assert api.bill_usd <= reserved[0] <= at_most


@pytest.mark.parametrize(("provider", "is_paid"), [("openai-chat", True), ("ollama", False)])
def test_a_reply_without_usage_is_bought_once_at_its_reservation(server, reserved, monkeypatch, provider, is_paid):
    monkeypatch.setenv("OLLAMA_BASE_URL", f"{server.url}/v1")
    model = "gpt-5" if is_paid else "small"
    server.answer = lambda handler: handler.send(200, chat(model, usage=None))
    line = Buying().once(provider, model=model)
    assert (reserved, line["cost_usd"] > 0, "estimated" in line) == ([line["cost_usd"]], is_paid, is_paid)
    assert price(line, model, line.get("prices", {})) == line["cost_usd"]


@pytest.mark.parametrize("changes", [{"resumption": "earlier"}, {"messages": saying(PDF)}])
def test_what_nobody_can_count_is_reserved_at_the_context_window(server, reserved, changes):
    Buying().once(**changes)
    assert reserved == [pytest.approx(2.75, abs=0.01)]


SEARCH = {"type": "web_search_20260318", "name": "web_search"}


@pytest.mark.parametrize(
    ("tool", "millions", "cap", "bought"),
    [(SEARCH | {"max_uses": 3}, 3, 10, 1), (SEARCH, 9, 10, 0), (SEARCH, 9, 70, 2)],
)
def test_the_cap_holds_when_each_use_of_a_server_tool_fills_the_window(answer_with, tool, millions, cap, bought):
    async def answer(body):
        await asyncio.sleep(1)
        return respond(message(millions * 1_000_000))

    answer_with(answer)
    study = Buying(cap=cap)
    assert sum(study.study(8, 1, tools=[tool])) == bought
    assert study.gateway.spent == pytest.approx(2 * millions * bought, abs=0.01)
    assert "Lower max_uses" in study.said()


@pytest.mark.parametrize(
    ("provider", "changes", "usd"),
    [
        ("anthropic", {"tools": [{"type": "tool_search_tool_regex_20251119"}]}, 0.24),
        ("anthropic", {"mcp_servers": [{"name": "shop"}]}, 27.51),
        ("openai", {"tools": [{"type": "web_search"}], "max_tool_calls": 2, "service_tier": "default"}, 1.03),
        ("openai", {"tools": [{"type": "shell"}], "service_tier": "default"}, 0.01),
        ("openai", {"tools": [{"type": "web_search"}]}, "Set max_tool_calls"),
        ("openai", {"tools": [{"type": "image_generation"}], "max_tool_calls": 1}, "what image_generation cost"),
    ],
)
def test_a_server_tool_is_reserved_for_every_pass_or_refused(server, reserved, provider, changes, usd):
    server.answer = lambda handler: handler.send(400, {})
    refusal = Buying(cap=30).once(provider, **changes)
    if isinstance(usd, str):
        assert (usd in str(refusal), server.requests) == (True, [])
    else:
        assert reserved == [pytest.approx(usd, abs=0.01)]


@pytest.mark.parametrize(("tier", "bought", "last_reserved"), [("priority", 2, 2.0), ("default", 3, 1.0)])
def test_the_cap_holds_whichever_tier_an_account_has_by_default(answer_with, reserved, tier, bought, last_reserved):
    async def answer(body):
        await asyncio.sleep(1)
        return respond(chat("gpt-5", service_tier=tier, usage={"prompt_tokens": 10, "completion_tokens": 100_000}))

    async def four_runs():
        return await asyncio.gather(*(study.run(run, 1, **asked) for run in range(4)))

    answer_with(answer)
    asked = {"provider": "openai-chat", "max_completion_tokens": 100_000}
    study = Buying(cap=5.5)
    assert sum(study.finish(four_runs(), SkippingLoop)) == bought
    assert study.gateway.spent <= 5.5
    study = Buying()
    study.study(1, 2, **asked)
    assert reserved[-1] == pytest.approx(last_reserved, abs=0.01)


def test_a_tool_with_a_model_of_its_own_needs_a_price(server):
    assert "No price" in str(Buying().once(tools=[{"type": "advisor_1", "model": "claude-nobody"}]))


def test_a_history_is_reserved_as_it_was_billed(api, reserved):
    async def two_turns():
        first = await tried.call(messages=start, line={"kept": 0, "messages": start})
        more = [{"role": "assistant", "content": first["reply"]["content"]}, {"role": "user", "content": "On." * 9000}]
        return await tried.call(messages=start + more, line={"after": first["id"], "kept": 2, "messages": more[1:]})

    start = [{"role": "user", "content": "word " * 100_000}]
    tried = Buying(cache=True)
    second = tried.finish(two_turns())
    assert second["cost_usd"] < reserved[1] < reserved[0] / 3


def test_a_bill_above_its_reservation_raises_the_next(server, reserved):
    server.answer = lambda handler: handler.send(200, message(300_000))
    tried = Buying(cap=2)
    assert tried.finish(tried.run(0, 5)) == 2
    assert tried.gateway.spent <= 2
    assert "1 calls cost more than was reserved" in tried.said()
