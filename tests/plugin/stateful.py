"""Seeded trials with state, files, patches and fixtures, and a model that does what each one's prompt lists."""

import random
from hashlib import sha256

from .project import text, use

TOOLS = ["add", "count", "write", "read", "level", "draw", "insert", "where", "send"]
LONGEST = 5

SOURCE = """
import os, random, sqlite3, sys, uuid
from pathlib import Path
from unittest import mock
import pytest
from pytest_forklab import Design, Experiment, recorded

OUTBOX = Path("outbox.txt").absolute()
LEVEL = "unpatched"
state = Experiment("state", Design(case=CASES, model_id=MODELS), max_tokens=200)

@pytest.fixture(scope="module")
def words():
    return ["amber", "birch"]

@pytest.fixture(scope="module")
def database(tmp_path_factory):
    connection = sqlite3.connect(tmp_path_factory.mktemp("db") / "rows.db")
    connection.execute("create table t(n)")
    yield connection
    connection.close()

@pytest.fixture(autouse=True)
def rolled_back(database):
    yield
    database.rollback()

@state.trial
def test_state(case, model_id, words, database, tmp_path, monkeypatch, model, recorder):
    name, steps = case
    cart = []
    random.seed(name)
    monkeypatch.setenv("CASE", name)
    monkeypatch.chdir(tmp_path)

    def add() -> str:
        cart.append(words[len(cart) % 2])
        return "added"
    def count() -> list[str]:
        return cart
    def write() -> str:
        with open("notes.txt", "a") as notes:
            notes.write(f"{len(cart)} in {tmp_path};")
        return str(tmp_path / "notes.txt")
    def read() -> dict[str, str]:
        return {path.name: path.read_text() for path in sorted(tmp_path.iterdir())}
    def level() -> str:
        return LEVEL + os.environ["CASE"]
    def draw() -> float:
        return random.random()
    def insert() -> int:
        database.execute("insert into t values (1)")
        return database.execute("select count(*) from t").fetchone()[0]
    def where() -> str:
        return os.getcwd()
    @recorded
    def send() -> str:
        with OUTBOX.open("a") as outbox:
            outbox.write(f"{name} {model_id}\\n")
        (tmp_path / "sent.txt").write_text(f"{len(cart)}")
        return "sent"

    with mock.patch.object(sys.modules[__name__], "LEVEL", name):
        tools = [add, count, write, read, level, draw, insert, where, send]
        said = model.run(f"As {name} in {tmp_path} use: {steps}", tools=tools)
    recorder.measure(said=said, cart=cart, files=read(), rows=insert(), short=len(cart) < 2)

@state.hypothesis
def test_short(runs):
    assert runs.rate("short") > 0.1
"""


def cases(seed, count):
    rng = random.Random(seed)
    lengths = [LONGEST, *(rng.randint(1, LONGEST) for _ in range(count - 1))]
    return {f"c{n}": (f"c{n}", " ".join(rng.choices(TOOLS, k=length))) for n, length in enumerate(lengths)}


def source(chosen, models=("claude-sonnet-5-5",)):
    return f"CASES = {chosen!r}\nMODELS = {list(models)!r}\n{SOURCE}"


def mails(chosen):
    return sum(steps.split().count("send") for _, steps in chosen.values())


def calls(chosen):
    return sum(len(steps.split()) + 1 for _, steps in chosen.values())


def prompt(body):
    content = body["messages"][0]["content"]
    return content if isinstance(content, str) else content[0]["text"]


def depth(body):
    return sum(message["role"] == "assistant" for message in body["messages"])


def obedient(body):
    """For the stand-in: uses the listed tools in turn, then says a digest of all that they returned."""
    steps = prompt(body).partition("use: ")[2].split()
    if depth(body) < len(steps):
        return {"content": [use(steps[depth(body)])]}
    blocks = [block for message in body["messages"][1:] if message["role"] == "user" for block in message["content"]]
    assert not any(block.get("is_error") for block in blocks), blocks
    return {"content": [text(sha256(str([block["content"] for block in blocks]).encode()).hexdigest())]}
