"""An experiment whose study was recorded against the stand-in, in format 2. Never record it again."""

import base64
import os
import uuid

from pydantic import BaseModel

from pytest_forklab import Design, Experiment, recorded

PICTURE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
MODELS = ["claude-sonnet-5-5", "openai:gpt-5"]
stored = Experiment("stored", Design(model_id=MODELS), study="stand-in", ignore=[r"process \d+"])


class Quote(BaseModel):
    """Submit your price."""

    price: float


@stored.trial
def test_quote(tmp_path, model, recorder):
    cart = []

    def add_item(name: str) -> int:
        """Add an item."""
        cart.append(name)
        return len(cart)

    @recorded
    def search(query: str) -> str:
        """Search the catalogue."""
        (tmp_path / "found.txt").write_text(found := f"{uuid.uuid4()} " * 8)
        return found

    (tmp_path / "product.png").write_bytes(PICTURE + bytes(1000))
    prompt = [f"Quote this, in {tmp_path}, from process {os.getpid()}.", tmp_path / "product.png"]
    quote = model.run(prompt, tools=[add_item, search], submit=Quote)
    recorder.measure(price=quote.price, cart=cart, found=(tmp_path / "found.txt").read_text())
    recorder.save("note.txt", model.run("Sum up.", model="openai-chat:gpt-5"), approval=True)


@stored.scorer
def grade(run, model):
    return {"fair": model.run(f"Is {run.measures['price']} fair?") == "Done."}


@stored.hypothesis
def test_most_are_fair(runs):
    """Most quotes are fair."""
    assert runs.rate("fair") > 0.1
