"""One experiment for each way of running an agent. BENCHMARK_SCALE makes each run longer, not the runs more."""

import random
import subprocess
import sys
from pathlib import Path

from pydantic import BaseModel
from texts import SCALE, markdown, prose

from pytest_forklab import Design, Experiment, recorded

HERE = Path(__file__).parent
DESIGN = Design(tone=["calm", "curt"], repeats=4)
conversation, steps, attachments, in_process, child = (
    Experiment(name, DESIGN) for name in ("conversation", "steps", "attachments", "in_process", "child")
)


class Answer(BaseModel):
    """Submit the answer."""

    text: str


def search(query: str, limit: int) -> list[dict]:
    """Search the help pages."""
    rng = random.Random(query)
    return [{"page": rng.randrange(999), "excerpt": prose(rng, 25)} for _ in range(min(limit, 4))]


@conversation.trial
def test_conversation(tone, repeat, model, recorder):
    rng = random.Random(f"{tone} {repeat}")
    talk = model.conversation(system=markdown(random.Random(tone), 600), tools=[search])
    replies = [talk.say(prose(rng, rng.randint(5, 60))) for _ in range(4 * SCALE)]
    recorder.measure(words=sum(len(reply.split()) for reply in replies))


@recorded
def build(folder: Path, number: int, seed: str) -> str:
    rng = random.Random(f"{seed} {number}")
    (folder / f"part{number}").mkdir()
    for name in ("notes.md", "draft.md", "log.txt"):
        (folder / f"part{number}" / name).write_text(markdown(rng, rng.randint(50, 500)))
    (folder / "status.txt").write_text(f"{number} parts")
    return prose(rng, 50)


@steps.trial
def test_steps(tone, repeat, tmp_path, model, recorder):
    logs = [build(tmp_path, number, f"{tone} {repeat}") for number in range(20 * SCALE)]
    recorder.save("summary.md", model.run(logs[-1]))


@attachments.trial
def test_attachments(tone, model, recorder):
    answer = model.run([*sorted(HERE.glob("scan*")), f"Be {tone}. Which is late?"], tools=[search], submit=Answer)
    recorder.measure(text=answer.text)


@in_process.trial
def test_in_process(tone, repeat, recorder):
    from app import chat

    recorder.measure(reply=chat(f"{tone} {repeat}", 12 * SCALE))


@child.trial
def test_child(tone, repeat, recorder):
    command = [sys.executable, HERE / "app.py", f"{tone} {repeat}", str(12 * SCALE)]
    recorder.measure(reply=subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout)
