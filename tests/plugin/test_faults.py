import os
import random
import signal

import pytest

from pytest_forklab.gateway.faults import Fault

from ..standin import RequestLimit
from .project import CALLS, RUNS, anchored

PASSING = ["rate_limit", "overloaded", "server_error", "drop", "stream_error", "stream_cut", "junk"]


@pytest.fixture
def short_pauses(monkeypatch):
    pause = Fault.pause
    monkeypatch.setattr(Fault, "pause", lambda fault, attempt: pause(fault, attempt) / 100)


def test_a_quarter_of_requests_fail_and_no_run_is_lost(project, api, short_pauses):
    rng = random.Random(0)
    api.answer, api.fault = anchored, lambda n, body: rng.choice(PASSING) if rng.random() < 0.25 else None
    result = project.edit("repeats=6", "repeats=25").live("--forklab-budget=100", "-q")
    result.assert_outcomes(passed=51)
    facts = project.json("facts")
    assert facts["cost_usd"]["total"] == pytest.approx(api.bill_usd)
    assert facts["calls"] == len(api.requests) == 150
    assert facts["errors"] == api.attempts - 150 > 25
    result.stdout.fnmatch_lines(["Failed attempts: *_error*"])


def test_what_waiting_cannot_mend_stops_everything_with_one_message(project, api):
    api.fault = lambda n, body: "no_credit"
    result = project.live("--forklab-concurrency=2")
    assert api.attempts <= 2
    assert result.stdout.str().count("The account cannot pay") == 1
    result.assert_outcomes(errors=RUNS, skipped=1)


def test_missing_credentials(project, api, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(project.path / "none"))
    result = project.live()
    assert result.stdout.str().count("There are no credentials") == 1
    assert (result.ret, api.attempts, (project.path / "records").exists()) == (1, 0, False)


def test_an_address_that_refuses_connections(project, monkeypatch, short_pauses):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    result = project.live()
    assert result.stdout.str().count("The API cannot be reached") == 1
    result.stdout.no_fnmatch_line("*held for lost replies*")


def test_a_wait_of_an_hour_is_not_sat_out(project, api):
    api.fault, api.retry_after_ms = lambda n, body: "rate_limit", 3_600_000
    project.live().stdout.fnmatch_lines(["*it asks for a wait of 3600 s*"])


def test_a_low_rate_limit_makes_a_study_slow_and_never_failed(project, api):
    api.answer, api.request_limit = anchored, RequestLimit(6, period=0.3)
    project.live().assert_outcomes(passed=RUNS + 1)
    assert api.request_limit.refused < len(api.requests) == CALLS


def test_a_key_echoed_in_an_error_reaches_no_file(project, api):
    api.verbatim(401, {"type": "error", "error": {"type": "authentication_error", "message": f"bad {api.key}"}})
    result = project.live("--forklab-concurrency=1", "--showlocals")
    written = b"".join([*project.files().values(), (project.path / "junit.xml").read_bytes()])
    assert b"bad [redacted]" in written
    assert api.key not in written.decode() + result.stdout.str()


def test_federation_exchanges_one_token_for_all_runs(project, api, monkeypatch):
    api.answer = anchored
    api.federate(monkeypatch)
    assert project.live().ret == 0
    assert api.exchanges == 1


@pytest.mark.parametrize(("client", "max_tokens"), [("Anthropic", 30_000), ("AsyncAnthropic", 1000)])
def test_the_user_supplies_the_client(project, api, monkeypatch, client, max_tokens):
    api.answer = anchored
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    project.pytester.makeconftest(f"""
        def pytest_forklab_client():
            import anthropic
            return anthropic.{client}(api_key={api.key!r}, base_url={api.url!r})
    """)
    assert project.edit("fakes=FAKES", f"max_tokens={max_tokens}").live().ret == 0
    assert len(api.requests) == CALLS


def test_credentials_in_options_and_bodies_reach_no_file(project, api):
    project.pytester.makeconftest(
        "def pytest_addoption(parser): parser.addoption('--proxy-key'); parser.addoption('--tone')"
    )
    project.write("""
        from pytest_forklab import Design, Experiment
        served = Experiment("served", Design(n=[1]))

        @served.trial
        def test_it(model, pytestconfig):
            token = pytestconfig.getoption("proxy_key")
            server = {"type": "url", "url": "https://example.com", "name": "crm", "authorization_token": token}
            said = [{"role": "user", "content": "Hello."}]
            create = model.client.beta.messages.create
            create(model=model.id, max_tokens=9, messages=said, mcp_servers=[server], betas=["mcp"])
    """)
    assert project.live("--proxy-key=hush-hush", "--tone", "calm", "--forklab-budget=30").ret == 0
    assert not any(b"hush-hush" in content for content in project.files().values())
    assert project.json("plan")["arguments"] == ["--tone=calm"]
    assert "hush-hush" in str(api.requests)
    assert project.replay("--proxy-key=rotated").ret == 0


def test_a_timeout_plugins_alarm_is_an_error_and_its_reply_is_kept(project, api):
    project.pytester.makeconftest("""
        import os, pathlib, signal, pytest
        @pytest.fixture(autouse=True)
        def alarm():
            before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("Timeout"))
            pathlib.Path("pid").write_text(str(os.getpid()))
            yield
            signal.signal(signal.SIGALRM, before)
    """)
    api.latency, api.on_request = 0.3, lambda body: os.kill(int((project.path / "pid").read_text()), signal.SIGALRM)
    project.pytester.runpytest_subprocess("-m", "live", "-k", "150-0").assert_outcomes(errors=1, deselected=12)
    assert [run["outcome"] for run in project.lines("runs")] == ["error"]
    assert len(project.lines("calls", kind="call")) == len(api.requests) == 1
