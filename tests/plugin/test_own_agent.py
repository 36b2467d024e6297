"""An agent written on an SDK, under experiment unchanged."""

import json

import pytest
import yaml

from pytest_forklab.cli import main

HEAD = """
    import asyncio
    import anthropic
    from pytest_forklab import Design, Experiment
    own = Experiment("own", Design(n=[1], repeats=2))
    ASK = {"model": "claude-opus-5-5", "max_tokens": 500, "messages": [{"role": "user", "content": "Hello."}]}

    def look_up(name: str) -> str:
        "Look something up."
        return "found"

    async def look_up_later(name: str) -> str:
        "Look something up."
        return "found"
"""
AGENTS = {
    "plain": (1, "message = model.client.messages.create(**ASK)"),
    "beta": (1, "message = model.client.beta.messages.create(**ASK, betas=['some-beta'])"),
    "streamed": (
        1,
        """with model.client.messages.stream(**ASK) as stream:
            said, message = "".join(stream.text_stream), stream.get_final_message()
        assert said == message.content[-1].text""",
    ),
    "async streamed": (
        1,
        """async with model.async_client.messages.stream(**ASK) as stream:
            message = await stream.get_final_message()""",
    ),
    "tool runner": (
        3,
        "message = model.client.beta.messages.tool_runner(**ASK, tools=[anthropic.beta_tool(look_up)]).until_done()",
    ),
    "async streamed tool runner": (
        3,
        """tools = [anthropic.beta_async_tool(look_up_later)]
        message = await model.async_client.beta.messages.tool_runner(**ASK, tools=tools, stream=True).until_done()""",
    ),
    "forty at once": (
        40,
        "*_, message = await asyncio.gather(*(model.async_client.messages.create(**ASK) for _ in range(40)))",
    ),
}


def with_agent(project, body):
    return project.write(f"""{HEAD}
    @own.trial
    async def test_agent(model, recorder):
        {body}
        recorder.measure(said=message.content[-1].text)
    """)


@pytest.mark.parametrize("agent", AGENTS)
def test_fake_live_and_replayed(project, api, agent):
    calls, body = AGENTS[agent]
    api.hold_until_in_flight(41 if calls == 40 else 0)
    for mode in ("fake", "live", "replay"):
        with_agent(project, body).run("-m", mode).assert_outcomes(passed=2)
    assert (len(api.requests), api.rejected) == (2 * calls, [])
    assert {(body["model"], "output_config" in body) for body in api.requests} == {("claude-opus-5-5", False)}
    assert {bool(body.get("stream")) for body in api.requests} == {"streamed" in agent}
    assert project.json("facts")["cost_usd"]["total"] == pytest.approx(api.bill_usd)
    assert agent != "beta" or api.betas == [["some-beta"]] * 2
    assert calls != 40 or api.peak_in_flight > 40


def test_overlapping_calls_resume_when_an_earlier_one_is_the_one_missing(project, api):
    body = """asks = [{**ASK, "messages": [{"role": "user", "content": f"Number {n}."}]} for n in range(6)]
        limit = asyncio.Semaphore(2)
        async def ask(body):
            async with limit:
                await asyncio.sleep(0.5 * (body is asks[1]))
                return await model.async_client.messages.create(**body)
        *_, message = await asyncio.gather(*map(ask, asks))"""
    with_agent(project, body).live()
    path = project.folder() / "calls.jsonl"
    kept = (line for line in path.read_text().splitlines(True) if json.loads(line)["kind"] != "run")
    path.write_text("".join(line for line in kept if "Number 0" not in line))
    for name in ("facts.json", "runs.jsonl"):
        (project.folder() / name).unlink()
    assert project.live().ret == 0
    assert len(api.requests) == 14


def test_an_agent_that_swallows_errors_and_refusals_gives_no_answer(project, api):
    body = """try:
            model.client.messages.create(**ASK)
        except BaseException:
            pass
        return recorder.measure(said="no")"""
    api.answer = lambda body: {"content": [], "stop_reason": "refusal"}
    api.fault = lambda n, body: "no_credit" if n else None
    with_agent(project, body).live("--forklab-concurrency=1")
    assert sorted(run["outcome"] for run in project.lines("runs")) == ["error", "refused"]


def test_what_the_cap_and_the_records_cannot_hold_is_refused_by_name(project):
    result = with_agent(project, "model.client.beta.messages.create(**ASK, fallbacks='default')").run()
    result.stdout.fnmatch_lines(["*was not sent, because of `fallbacks`*"])
    result = with_agent(project, "model.client.messages.batches.create(requests=[])").run()
    result.stdout.fnmatch_lines(["POST /v1/messages/batches (anthropic) can be neither recorded nor capped*"])


def test_every_real_reply_goes_through_is_priced_and_replays(project, api, shared):
    asked, errors = [], []
    for path in sorted((shared / "data" / "api_responses").iterdir()):
        if path.suffix == ".json":
            body = json.loads(path.read_text())
            replies = [(400 if body["type"] == "error" else 200, body)]
        else:
            responses = [each["response"] for each in yaml.safe_load(path.read_text())["interactions"]]
            replies = [
                (each["status"]["code"], each.get("parsed_body") or each["body"]["string"]) for each in responses
            ]
        for status, body in replies:
            (asked if status == 200 else errors).append((status, body))
    for status, body in asked + sorted(errors, key=lambda error: error[0]):
        api.verbatim(status, body)
    streams = [isinstance(body, str) for _, body in asked]
    project.write(f"""{HEAD.replace("n=[1], repeats=2", "n=[1, 2, 3]")}
    @own.trial
    def test_agent(n, model, recorder):
        for stream in {streams} if n == 2 else [False]:
            if stream:
                with model.client.messages.stream(**ASK) as events:
                    recorder.measure(streamed=events.get_final_message().to_dict())
            else:
                model.client.messages.create(**ASK)
    """)
    project.live("-k", "2-0")
    calls = project.lines("calls", kind="call")
    assert [call["reply"] for call, stream in zip(calls, streams, strict=True) if not stream] == [
        body for _, body in asked if not isinstance(body, str)
    ]
    assert all(call["cost_usd"] > 0 for call in calls)
    [streamed] = [call["reply"] for call, stream in zip(calls, streams, strict=True) if stream]
    assert (streamed["usage"]["output_tokens"] > 1, streamed["stop_reason"]) == (True, "end_turn")
    assert project.lines("runs")[0]["measures"]["streamed"]["content"] == streamed["content"]
    assert streamed["content"][0]["signature"]
    assert project.replay("-k", "2-0").ret == 0
    assert main(["verify", str(project.folder())]) == 0
    project.live("-k", "1-0").stdout.fnmatch_lines(["The call failed. invalid_request_error (400)*signature*"])
    project.live("-k", "3-0").stdout.fnmatch_lines(["The API does not know the model*claude-sonet-4-5*"])
