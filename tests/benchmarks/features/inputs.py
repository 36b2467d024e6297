"""Seeded files of the kinds that users bring."""

import csv
import json
import random
from datetime import date, timedelta
from pathlib import Path

import openpyxl
from PIL import Image

from ..processes import ROOT
from .jobs.texts import markdown, prose


def tickets(count: int) -> list[dict]:
    rng, teams = random.Random(1), ["billing", "returns", "shipping", "accounts"]
    return [
        {"id": f"t{number}", "text": prose(rng, rng.randint(10, 150)), "team": rng.choice(teams)}
        | {"opened": str(date(2026, 1, 1) + timedelta(rng.randrange(300))), "value": rng.randrange(10**6) / 100}
        for number in range(count)
    ]


def write_table(path: Path, rows: list[dict]) -> None:
    """In the format that the suffix names. A file named `danish` is as Excel saves it there."""
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in cells:
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=2))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        danish = path.stem == "danish"
        if danish:
            cells = [
                [f"{cell:.2f} kr.".replace(".", ",", 1) if type(cell) is float else cell for cell in row]
                for row in cells
            ]
        with path.open("w", encoding="cp1252" if danish else "utf-8", errors="replace", newline="") as file:
            csv.writer(file, delimiter=";" if danish else "\t" if path.suffix == ".tsv" else ",").writerows(cells)


def write_scans(folder: Path, count: int) -> None:
    """Images of 200 kB."""
    for number in range(count):
        Image.frombytes("L", (500, 400), random.Random(number).randbytes(200_000)).save(folder / f"scan{number}.png")


def write_export(path: Path, study: str, count: int) -> None:
    """`count` deals, made of a study's own under new ids, with other amounts."""
    with (ROOT / "experiments" / study / "deals.csv").open(encoding="utf-8") as file:
        own, rng = list(csv.DictReader(file)), random.Random(2)
    deals = [own[number % len(own)] | {"deal_id": f"X{number}"} for number in range(count)]
    write_table(path, [deal | {"amount": int(deal["amount"]) + 100 * rng.randrange(9)} for deal in deals])


def write_skill(folder: Path, cases: int) -> None:
    rng = random.Random(3)
    (folder / "evals").mkdir(parents=True)
    head = f"---\nname: {folder.name}\ndescription: Writes replies to customers. Use it for a ticket.\n---\n\n"
    (folder / "SKILL.md").write_text(head + markdown(rng, 800), encoding="utf-8")
    evals = [
        {"id": number, "prompt": prose(rng, 40), "expectations": [prose(rng, 12) for _ in range(rng.randint(2, 6))]}
        for number in range(cases)
    ]
    (folder / "evals" / "evals.json").write_text(json.dumps({"skill_name": folder.name, "evals": evals}))
    queries = [{"query": prose(rng, 20), "should_trigger": number % 2 == 0} for number in range(cases)]
    (folder / "evals" / "triggers.json").write_text(json.dumps(queries))
