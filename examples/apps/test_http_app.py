import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from pytest_forklab import Design, Experiment, recorded

refunds = Experiment("http", Design(mood=["calm", "furious"], repeats=16))


@recorded
def ask(question: str) -> str:
    command = [sys.executable, Path(__file__).with_name("http_app.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            return urlopen(server.stdout.readline().strip(), question.encode()).read().decode()
        finally:
            server.kill()


@refunds.trial
def test_reply(mood, recorder):
    recorder.measure(apologised="sorry" in ask(f"I am {mood}. Refund order 7.").lower())
