"""A damaged table gives its rows or a `TableError`."""

import json
import random
from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel

from pytest_forklab import TableError

from ..damage import ROUNDS, overwritten, reordered, retyped, truncated


class Deal(BaseModel):
    name: str
    seats: int
    share: float
    amount: Decimal
    closed: date | None
    won: bool
    stage: Literal["new", "late"] = "new"


HEADER = list(Deal.model_fields)
ROWS = [[f"Åse {n}", n, n / 4, f"1{n}00.50", f"2024-03-2{n}", n > 2, "late"] for n in range(1, 5)]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
FILES = {
    "plain.csv": "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *ROWS]),
    "quoted.csv": "sep=;\r\n" + "".join(";".join(f'"{cell}"' for cell in row) + "\r\n" for row in [HEADER, *ROWS]),
    "lines.jsonl": "".join(f"{json.dumps(one)}\n" for one in OBJECTS),
    "array.json": json.dumps(OBJECTS, indent=1),
    "wrapped.json": json.dumps({"rows": OBJECTS}, indent=1),
}
OPTIONS = [
    {},
    {"row": Deal},
    {"row": Deal, "where": {"stage": "late"}, "skip_totals": True},
    {"row": Deal, "values": {"stage": {"late": "new"}}, "leave_out": lambda row: "blank" * (not row.get("name"))},
]


@pytest.mark.filterwarnings("ignore:No column is named")
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_table_gives_rows_or_a_message(read, name):
    clean, refused, cases = FILES[name].encode(), 0, 150 * ROUNDS
    assert [len(read(clean, name=name, **options)) for options in OPTIONS] == [len(ROWS)] * len(OPTIONS)
    for seed in range(cases):
        rng = random.Random(seed)
        damage = rng.choice([truncated, overwritten, overwritten, reordered, *[retyped] * 3 * (".json" in name)])
        try:
            read(damage(clean, rng), name=name, **rng.choice(OPTIONS))
        except TableError as error:
            message, refused = str(error), refused + 1
            assert name in message
            assert len(message.encode()) < 3000, seed
    assert 0 < refused < cases
