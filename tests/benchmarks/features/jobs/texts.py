"""Seeded text that varies as a model's does. The jobs and the stand-in share it."""

import os

SCALE = int(os.environ.get("BENCHMARK_SCALE", "1"))
WORDS = """the a of to and in is we you your that for it with was on not order parcel refund invoice delivery account
customer warehouse courier receipt discount address warranty subscription Tuesday March Søren Zürich 東京 naïve
€49.90 12% #20417 "urgent" <b> it's re-sent because however although confirmed missing damaged late sorry 🙂""".split()  # noqa: SIM905


def prose(rng, words):
    sentences = []
    while words > 0:
        length = min(words, rng.randint(6, 18))
        sentences.append(" ".join(rng.choices(WORDS, k=length)).capitalize() + rng.choice("....?"))
        words -= length
    return " ".join(sentences)


def markdown(rng, words):
    shapes = ["{}", "{}", "## Next steps\n\n{}", "- **Note:** {}\n- `done`", "| a | b |\n|---|---|\n| 1 | {} |"]
    return "\n\n".join(rng.choice(shapes).format(prose(rng, min(40, left))) for left in range(words, 0, -40))
