"""Seeded damage to a file, for the fuzz tests. Each function takes the bytes and a `random.Random`."""

import json
import os

ROUNDS = int(os.environ.get("FORKLAB_FUZZ", "1"))
"""How many times the usual number of cases to try. More cases begin with the same ones."""

VALUES = [None, True, -1, 0.5, 10**400, float("nan"), "", "text", "\ud800", [], [None], [[]], {}, {"a": None}]
SCRAPS = [b"\0", b"\xff", b"\xef\xbb\xbf", b"\r", b"\n", b'"', b",", b";", b"\t", b"\\", b"{", b"]", b"-", b"9" * 5000]
SCRAPS += [b"\n<<<<<<< HEAD\n", b"\nnull\n", b"\n[]\n", b"\n" + b"[" * 200_000 + b"\n", b"1e999", b"\xe2\x80\xa8"]


def truncated(data, rng):
    return data[: rng.randrange(len(data))]


def overwritten(data, rng):
    at = rng.choice([0, rng.randrange(len(data)), rng.randrange(len(data))])
    return data[:at] + rng.choice(SCRAPS) + data[at + rng.choice([0, 1, 20]) :]


def reordered(data, rng):
    """One line moved, doubled or dropped."""
    lines = data.splitlines(keepends=True)
    at, how = rng.randrange(len(lines)), rng.choice(["moved", "doubled", "dropped"])
    line = lines[at] if how == "doubled" else lines.pop(at)
    if how != "dropped":
        lines.insert(rng.randrange(len(lines) + 1), line)
    return b"".join(lines)


def retyped(data, rng):
    """In JSON or JSON Lines, one value replaced or removed."""
    try:
        documents = [json.loads(data)]
    except ValueError:
        documents = [json.loads(line) for line in data.splitlines()]
    parent, key = rng.choice(list(_places(documents)))
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice(VALUES)
    return "".join(f"{json.dumps(document)}\n" for document in documents).encode()


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
