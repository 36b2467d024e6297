"""Records survive what happens around them, hold no credential, and store what was said once."""

import json
import os
import re
import shutil
import signal
import subprocess
from base64 import b64encode, urlsafe_b64encode
from itertools import product
from urllib.parse import quote, quote_plus

import pytest

from pytest_forklab.calls.masks import Masks, secrets_in_environment
from pytest_forklab.cli import main
from pytest_forklab.records.journal_file import WORKING_COPY

from ..standin import StandIn
from .project import CALLS, anchored

pytestmark = pytest.mark.usefixtures("few_lanes")


def git(project, *args):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *args]
    subprocess.run(command, cwd=project.path, check=True, capture_output=True)


DISTURBANCES = {
    "stash": (lambda project: git(project, "stash"), lambda project: git(project, "stash", "pop")),
    "deleted": (lambda project: shutil.rmtree(project.path / "records"), lambda project: None),
    "emptied": (lambda project: (project.folder() / "calls.jsonl").write_text(""), lambda project: None),
}


@pytest.mark.parametrize("killed", [False, True], ids=["finished", "killed"])
@pytest.mark.parametrize("how", DISTURBANCES)
def test_a_file_that_is_replaced_in_mid_run_loses_no_reply(project, api, how, killed):
    api.answer = anchored
    (project.path / ".gitignore").write_text("junit.xml\n__pycache__\n")
    project.live("-k", "150-0")
    git(project, "init"), git(project, "add", "."), git(project, "commit", "-m", "first")
    moments = dict(zip((10, 15), DISTURBANCES[how], strict=True))
    if killed:
        moments[20] = lambda _: os.killpg(process.pid, signal.SIGKILL)
    api.on_request = lambda body: moments.pop(len(api.requests), lambda _: None)(project)
    process = project.spawn("-m", "live", "--forklab-concurrency=1")
    output = process.communicate(timeout=60)[0]
    assert process.returncode == (-signal.SIGKILL if killed else 0), output
    if killed and how == "deleted":
        git(project, "checkout", ".")
    assert project.live().ret == project.replay().ret == main(["verify", str(project.folder())]) == 0
    assert (len(project.lines("calls", kind="call")), len(api.requests)) == (CALLS, CALLS + killed)
    assert project.properties()["test_lift.registered"] == "pre-registered"
    assert not (project.folder() / WORKING_COPY).exists()


def test_a_working_copy_that_does_not_fit_the_file_is_left_to_the_user(project, api):
    project.live()
    (project.folder() / WORKING_COPY).write_text('{"kind":"torn"}\n')
    before = project.files()
    project.live().stdout.fnmatch_lines(["pytest was killed while it wrote *"])
    assert project.files() == before


def test_a_study_never_mixes_two_servers_unless_one_has_only_moved(project, api, monkeypatch):
    api.answer = anchored
    project.live("-k", "150").stdout.fnmatch_lines([f"*{api.url}*"])
    assert project.json("facts")["endpoints"] == {"anthropic": api.url}
    with StandIn() as other:
        other.answer = anchored
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        for args in ([], ["-k", "150"]):
            project.live(*args).stdout.fnmatch_lines([f"*was bought from {api.url}, *{other.url}*--forklab-moved*"])
        assert (other.attempts, project.replay("-k", "150").ret) == (0, 0)
        assert project.live("--forklab-moved", "-k", "150").ret == project.live().ret == 0
    assert project.json("facts")["endpoints"] == {"anthropic": other.url}
    assert main(["verify", str(project.folder())]) == 0


def test_a_refused_start_leaves_no_folder(project, api):
    assert project.live("--forklab-model=claude-unheard-of").ret == 1
    assert not (project.path / "records").exists()


@pytest.mark.parametrize("mode", ["fake", "live"])
def test_no_credential_reaches_a_record_a_report_junit_or_a_request(project, api, monkeypatch, mode):
    secrets = {"ANTHROPIC_API_KEY": api.key, "CRM_TOKEN": 'crm"token\\12345', "DATABASE_URL": "hunter2hunter2"}
    monkeypatch.setenv("CRM_TOKEN", secrets["CRM_TOKEN"])
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hunter2hunter2@localhost/db")
    monkeypatch.setenv("LOCAL_API_KEY", "password")
    project.write("""
        import os
        from pytest_forklab import Design, Experiment, recorded
        SEEN = {name: os.environ[name] for name in ("ANTHROPIC_API_KEY", "CRM_TOKEN", "DATABASE_URL")}
        leaks = Experiment("leaks", Design(way=["tool", "exception", "assert"]), settings=SEEN)

        @leaks.trial
        def test_it(way, tmp_path, model, recorder, request):
            def shell() -> dict:
                return SEEN
            model.run(f"My password and {SEEN['ANTHROPIC_API_KEY']}", tools=[shell])
            recorded(lambda seen: ((tmp_path / "env").write_text(" ".join(seen.values())), seen))(SEEN)
            recorder.measure(seen=SEEN), recorder.save("seen.txt", " ".join(SEEN.values()))
            print(*SEEN.values()), request.node.user_properties.append(("key", SEEN["ANTHROPIC_API_KEY"]))
            if way == "exception":
                raise RuntimeError(" ".join(SEEN.values()))
            assert way != "assert", " ".join(SEEN.values())

        @leaks.figures
        def test_figures(runs):
            print(*SEEN.values())
            return {"seen": SEEN}
    """)
    result = project.run("-m", mode, "-o", "junit_logging=all")
    result.assert_outcomes(passed=2, failed=1, errors=1)
    written = b"".join([*project.files().values(), (project.path / "junit.xml").read_bytes()]).decode()
    everything = written + result.stdout.str() + json.dumps(api.requests)
    assert "My password and [redacted]" in written
    assert [part for part in (api.key, "12345", "hunter2") if part in everything] == []


@pytest.mark.parametrize("secret", ["sk-ant-api03-Zx81_kq0-PPw7", 'wJalr/K7MD+bPx?f>i~ =é"1\\', "p4ss/word"])
def test_an_encoded_credential_is_hidden_too(secret, monkeypatch):
    monkeypatch.setenv("CRM_SECRET", secret)
    masks = Masks(secrets_in_environment())
    texts = [quote(secret), quote(secret, safe=""), quote_plus(secret), repr(secret), json.dumps(json.dumps(secret))]
    texts += [json.dumps(secret, ensure_ascii=False), json.dumps(secret).replace("/", "\\/")]
    for encode, user, rest in product([b64encode, urlsafe_b64encode], ["", "a:", "ab:", "abc:"], ["", ":", ":x"]):
        texts.append(encode(f"{user}{secret}{rest}".encode()).decode())
    for text in texts:
        assert re.fullmatch(r".{0,6}\[redacted].{0,6}", masks.hide(text)), text
        assert masks.hide_bytes(text.encode()).decode() == masks.hide(text)


def test_a_password_in_a_url_is_hidden_unquoted_and_a_short_one_beside_its_user(monkeypatch):
    monkeypatch.setenv("DB", "postgres://admin:fish@db/a")
    monkeypatch.setenv("MAIL", "smtp://me:p%40ssw0rd@mail")
    masks = Masks(secrets_in_environment())
    shown = masks.hide(["postgres://admin:fish@db/a", b64encode(b"admin:fish").decode(), "p@ssw0rd", "a fish"])
    assert shown == ["postgres://[redacted]@db/a", "[redacted]A==", "[redacted]", "a fish"]


OWN_AGENT = """
    import random
    from pytest_forklab import Design, Experiment, recorded
    long = Experiment("long", Design(agent=["own", "loop", "recorded"]), max_tokens=2000)

    def read(name: str) -> str:
        return " ".join(map(str, random.Random(name).choices(range(1000), k=1000)))

    @long.trial
    def test_it(agent, model):
        if agent != "own":
            model.run("Go.", tools=[read if agent == "loop" else recorded(read)], max_turns=61)
            return
        tools, messages = [{"name": "read", "input_schema": {"type": "object"}}], [{"role": "user", "content": "Go."}]
        for turn in range(61):
            blocks = messages[-1]["content"] if turn else [{"type": "text", "text": "Go."}]
            last = {"role": "user", "content": [blocks[0] | {"cache_control": {"type": "ephemeral"}}]}
            sent = [*messages[:-1], last]
            reply = model.client.messages.create(model=model.id, max_tokens=2000, tools=tools, messages=sent)
            use = getattr(reply.content[-1], "id", "")
            result = {"type": "tool_result", "tool_use_id": use, "content": read(str(turn))}
            said = [block.model_dump(exclude_none=block.type != "text") for block in reply.content]
            messages += [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
"""


def test_sixty_turns_take_little_more_than_what_was_said_wherever_the_cache_mark_moves(project):
    fake = """
        from pytest_forklab import tool_call
        def talker(request, rng):
            turn = len(request.tool_uses)
            return [f"Turn {turn}. " * 200, *[tool_call("read", name=str(turn))] * (turn < 60)]
        long.fakes = {"talker": talker}
    """
    project.write(OWN_AGENT).add(fake).run().assert_outcomes(passed=3)
    said = 60 * 3890 + sum(len(f"Turn {turn}. " * 200) for turn in range(61))
    for agent in ("own", "loop", "recorded"):
        lines = project.lines("calls", "fake") + project.lines("runs", "fake")
        size = sum(
            len(json.dumps(line, separators=(",", ":"))) for line in lines if line.get("cell") == {"agent": agent}
        )
        assert said < size < 1.3 * said, agent
    assert main(["verify", str(project.folder("fake"))]) == 0
