"""Whole studies on several providers, through pytest."""

import json
import random
import shutil
from pathlib import Path

import pytest

from pytest_forklab.cli import main
from pytest_forklab.records.study import Study

from ..docs_examples import blocks
from ..plugin.project import anchored, text, use

pytestmark = pytest.mark.usefixtures("few_lanes")

DOC = "docs/providers.md"
MODELS = '{"claude": "claude-sonnet-5-5", "gpt": "openai:gpt-6.2-sol", "chat": "openai-chat:gpt-4.1-mini"}'
JUDGE = """
class Grade(BaseModel):
    high: bool

def grading(request, rng):
    return "submit_grade" in request.tools and Grade(high="120" in request.prompt)

@quotes.scorer
def grade(run, model):
    asked = f"Is {run.measures['price']} high? " + run.calls[0].request.prompt
    return model.run(asked, tools=[list_price], submit=Grade, model="google:gemini-2.5-flash").model_dump()
"""


def subject_or_judge(body):
    if len(body["messages"]) > 1 and body["tools"][-1]["name"] == "submit_grade":
        return {"content": [use("submit_grade", high="120" in str(body["messages"][0]))]}
    return anchored(body)


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=["serial", "xdist"])
def test_one_design_across_providers_with_a_judge_from_a_third(project, api, workers, capsys):
    project.needing_workers().edit("repeats=6", f"model_id={MODELS}, repeats=2").add(JUDGE)
    project.edit('{"anchored": anchored', '{"anchored": lambda *given: grading(*given) or anchored(*given)')
    project.edit("fakes=FAKES", "fakes=FAKES, study='all'").edit("Quote)\n", "Quote, system='Sell. ' * 900)\n")
    project.run("-m", "fake", *workers).assert_outcomes(13)
    assert (project.properties()["test_lift.verdict"], api.attempts) == ("supported", 0)

    api.answer = subject_or_judge
    api.fault = lambda n, body: {3: "rate_limit", 9: "server_error", 20: "overloaded", 30: "drop"}.get(n)
    project.live(*workers).assert_outcomes(13)
    assert (len(api.requests), api.rejected) == (12 * 5, [])
    folder, facts = project.folder("all"), project.json("facts", "all")
    assert float(project.properties()["cost_usd"]) == pytest.approx(api.bill_usd, abs=1e-6)
    assert facts["tokens"]["output"] == api.tokens_out
    assert facts["endpoints"].keys() == {"anthropic", "openai", "openai-chat", "google"}
    runs = Study(folder).runs
    assert all(run.measures["high"] == (run.cell["anchor"] == 150) for run in runs)
    stored = [call.request.raw for run in runs for call in (*run.calls, *run.judge_calls) if call.wire != "anthropic"]
    sent = [body for body in api.requests if not body["model"].startswith("claude")]
    assert sorted(map(_canonical, stored)) == sorted(map(_canonical, sent))
    assert {line["kind"] for line in project.lines("calls", "all") if "Sell. Sell." in str(line)} == {"setup"}
    assert not any(api.openai.key.encode() in content for content in project.files().values())

    attempts = api.attempts
    project.replay(*workers).assert_outcomes(13)
    assert api.attempts == attempts
    assert main(["verify", str(folder)]) == 0
    if not workers:
        assert main(["verify", "--selftest", str(folder)]) == 0
        journal = (folder / "calls.jsonl").read_text()
        for old, new in [
            ('"encrypted_content":"g', '"encrypted_content":"G'),
            ('"thought_signature":"s', '"thought_signature":"S'),
        ]:
            (folder / "calls.jsonl").write_text(journal.replace(old, new, 1))
            capsys.readouterr()
            assert main(["verify", str(folder)]) == 1
            assert "an earlier reply was changed" in capsys.readouterr().out


def _canonical(body):
    return json.dumps({key: value for key, value in body.items() if not key.startswith("stream")}, sort_keys=True)


def test_attachments_are_stored_once(project, api):
    rng = random.Random(0)
    sizes = {"a.png": 3_000_000, "b.png": 3_000_000, "c.pdf": 5_000_000}
    for name, size in sizes.items():
        start = b"\x89PNG\r\n\x1a\n" if name.endswith("png") else b"%PDF-1.7\n1 0 obj <</Type /Page>> endobj\n"
        (project.path / name).write_bytes(start + rng.randbytes(size))
    project.write(f"""
        from pathlib import Path
        from pytest_forklab import Design, Experiment

        design = Design(model_id=["claude-sonnet-5-5", "openai:gpt-6.2-sol"], repeats=2)
        scans = Experiment("scans", design, study="all")

        @scans.trial
        def test_scan(model, recorder):
            assert model.run(["Read these.", *map(Path, {list(sizes)})]) == "4 parts."
    """)
    api.answer = lambda body: {"content": [text(f"{len(body['messages'][0]['content'])} parts.")]}
    project.live().assert_outcomes(4)
    assert (len(api.requests), api.rejected) == (4, [])
    assert 11e6 < sum(map(len, project.files().values())) < 12e6
    project.replay().assert_outcomes(4)
    assert main(["verify", str(project.folder("all"))]) == 0
    (project.path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + rng.randbytes(2000))
    assert project.live().ret != 0
    assert len(api.requests) == 4


@pytest.mark.parametrize("index", [0, 1], ids=["providers", "mcp"])
def test_the_docs_examples(project, api, index):
    project.write(blocks(DOC)[index])
    for mode in ("fake", "live", "replay"):
        outcomes = project.run("-m", mode).parseoutcomes()
        assert outcomes["passed"] >= (24, 2)[index]
        assert "errors" not in outcomes
    assert (len(api.requests), api.rejected) == ((48, 6)[index], [])


def test_a_recorded_mcp_tool_runs_once_and_never_with_a_fake(project, api):
    project.write(blocks(DOC)[1]).edit("mcp_tools\n", "mcp_tools, recorded\n")
    project.edit("    return 12", "    with open('used', 'a') as used:\n        used.write('x')\n    return 12")
    project.edit("tools=tools", "tools=[(schema, recorded(call, fake=lambda product: 3)) for schema, call in tools]")
    project.run("-m", "fake").assert_outcomes(2)
    assert not (project.path / "used").exists()
    project.live().assert_outcomes(2)
    project.replay().assert_outcomes(2)
    assert (project.path / "used").read_text() == "xxxx"


def test_an_endpoint_of_ones_own_needs_no_key_and_no_price(project, api):
    project.pytester.makeini(blocks(DOC, "ini")[0].replace("http://127.0.0.1:8080", api.url))
    api.answer = anchored
    project.live("--forklab-model=local:llama3.2").assert_outcomes(13)
    assert (len(api.requests), float(project.properties()["cost_usd"])) == (36, 0)
    refused = project.live("--forklab-model=groq:llama3.2", "--forklab-price=groq:llama3.2=1,1")
    assert "GROQ_API_KEY" in refused.stdout.str() + refused.stderr.str()
    assert len(api.requests) == 36


@pytest.mark.parametrize("calls_kept", [3, 1], ids=["whole", "cut off"])
def test_a_run_of_format_1_goes_as_it_went_then(project, api, calls_kept):
    """Its loop resent a reply that only thought, and sent back a list that came as a JSON string."""
    stored, study = Path(__file__).parent / "format_1", project.path / "records" / "old" / "stand-in"
    shutil.copy(stored / "old_loop.py", project.path)
    shutil.copytree(stored / "study", study)
    if calls_kept == 1:
        lines = (study / "calls.jsonl").read_text().splitlines(keepends=True)
        (study / "calls.jsonl").write_text("".join(lines[:2]))
        for name in ("runs.jsonl", "facts.json"):
            (study / name).unlink()
    api.answer = lambda body: {"content": [use("submit_pick", ids="[3]")]}
    for mode in ("live", "replay"):
        project.run("-m", mode, "old_loop.py").assert_outcomes(1)
    [run] = Study(study).runs
    assert (run.measures["ids"], api.attempts, api.rejected) == (([2], 0, []) if calls_kept == 3 else ([3], 1, []))


def test_an_app_can_be_given_the_whole_model_id(project, api):
    project.write("""
        import openai
        from pytest_forklab import Design, Experiment

        apps = Experiment("apps", Design(model_id=["openai:gpt-4.1", "openai-chat:gpt-4o"]), study="all")

        @apps.trial
        def test_app(model):
            assert openai.OpenAI().responses.create(model=model.id, input="Hello.").output_text == "Done."
    """)
    project.live().assert_outcomes(2)
    assert sorted(body["model"] for body in api.requests) == ["gpt-4.1", "gpt-4o"]
