import pytest

from pytest_forklab import ForklabError
from pytest_forklab.providers import known_providers, resolve

ENDPOINTS = ["lab = http://me:secret@[::1]:8080/v1/ LAB_KEY", "azure=https://a.example/openai/v1/responses"]


@pytest.mark.parametrize(
    ("model_id", "provider", "wire", "name", "efforts"),
    [
        ("claude-sonnet-5-5", "anthropic", "anthropic", "claude-sonnet-5-5", ["medium", "low"]),
        ("us.anthropic.claude-3-x-v1:0", "anthropic", "anthropic", "us.anthropic.claude-3-x-v1:0", [None, None]),
        ("llama:8b", "anthropic", "anthropic", "llama:8b", ["medium", "low"]),
        ("openai:gpt-6.2-sol", "openai", "openai-responses", "gpt-6.2-sol", ["medium", "low"]),
        ("openai:gpt-4.1", "openai", "openai-responses", "gpt-4.1", [None, None]),
        ("openai-chat:o3", "openai-chat", "openai-chat", "o3", [None, "low"]),
        ("ollama:gpt-oss:20b", "ollama", "openai-chat", "gpt-oss:20b", [None, "low"]),
        ("azure:mine", "azure", "openai-responses", "mine", [None, "low"]),
    ],
)
def test_a_model_id_names_its_provider(model_id, provider, wire, name, efforts):
    found, model = resolve(model_id, known_providers({}, ENDPOINTS))
    assert (found.name, found.wire.name, model) == (provider, wire, name)
    assert [found.wire.effort_for(model, stated) for stated in (None, "low")] == efforts


@pytest.mark.parametrize(
    "name", ["mistral:latest", "phi3:medium", "mistral:instruct-q4_0", "hf.co/a/b:IQ3_M", "arn:aws:bedrock:eu:1:x/y"]
)
def test_a_tag_or_an_arn_names_no_provider(name):
    provider, model = resolve(name, known_providers({}))
    assert (provider.name, model) == ("anthropic", name)


def test_addresses_and_keys():
    providers = known_providers({"OPENAI_BASE_URL": "http://proxy.example/v1/", "GOOGLE_API_KEY": "k"}, ENDPOINTS)
    shown = {name: (p.address, p.key_variable, p.is_default, p.is_local) for name, p in providers.items()}
    assert shown["openai"] == shown["openai-chat"] == ("http://proxy.example/v1", "OPENAI_API_KEY", False, False)
    assert shown["google"][1:] == ("GOOGLE_API_KEY", True, False)
    assert shown["ollama"][1:] == (None, True, True)
    assert shown["lab"] == ("http://[::1]:8080/v1", "LAB_KEY", False, True)
    assert shown["azure"][0] == "https://a.example/openai/v1"
    assert "secret" not in repr(providers)


@pytest.mark.parametrize(
    ("lines", "model_id", "message"),
    [
        ([], "opnai:gpt-5", "Did you mean openai:gpt-5"),
        ([], "OpenAI:gpt-5", "Did you mean openai:gpt-5"),
        ([], "groq:llama-3.3-70b", "no provider 'groq'. Use anthropic, openai, .* forklab_endpoints"),
        ([], "local:smollm2", "no provider 'local'"),
        ([], "mistral:codestral-latest", "no provider 'mistral'"),
        ([], "bedrock:anthropic.claude-x-v1:0", "write anthropic:bedrock:anthropic.claude-x-v1:0"),
        ([], "openai:", "no model's name"),
        (["https://a.example/v1 sk-secret"], "", "Line 1 of forklab_endpoints is not NAME=URL"),
        (["a=a.example/v1"], "", "must be http"),
        (["a=https://a.example/v1?key=secret"], "", "no query"),
        (["a=https://a.example/v1 gsk_secret"], "", "never the key itself"),
        (["openai=https://a.example/v1"], "", "Set OPENAI_BASE_URL"),
        (["a=https://a.example", "a=https://b.example"], "", "has a twice"),
    ],
)
def test_a_mistake_is_named_without_quoting_a_key(lines, model_id, message):
    with pytest.raises(ForklabError, match=message) as raised:
        resolve(model_id, known_providers({}, lines))
    assert "secret" not in str(raised.value)
