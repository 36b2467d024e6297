"""Times `read_table` on a million deals, and their 16 readings: python -m tests.library.million_rows [FORM ...]"""

import csv
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from experiments.coin_flip.data import Deal
from experiments.coin_flip.readings import Case
from pytest_forklab import read_table

FORMS = ("plain.csv", "danish.csv", "workbook.xlsx")
SETTINGS = {"language": "en", "line": 3.0, "before": None, "during": None, "pilot_rep": []}


def deals() -> Iterator[list[object]]:
    rng = random.Random(0)
    yield list(Deal.model_fields)
    for number in range(1_000_000):
        rep, closed = rng.randrange(16), date(2026, 1, 1) + timedelta(rng.randrange(181))
        created, amount = closed - timedelta(rng.randrange(60)), rng.randrange(10**8) / 100
        yield [f"Q-{number}", f"Søren {rep}", rep < 6, created, closed, amount, rng.random() < 0.3]


def danish(cell: object) -> object:
    if isinstance(cell, bool):
        return "ja" if cell else "nej"
    if isinstance(cell, float):
        return f"{cell:,.2f}".translate(str.maketrans(",.", ".,")) + " kr."
    return f"{cell:%d.%m.%Y}" if isinstance(cell, date) else cell


def write(path: Path) -> None:
    if path.suffix == ".xlsx":
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in deals():
            sheet.append(row)
        book.save(path)
    elif path.stem == "danish":
        with path.open("w", encoding="cp1252", newline="") as file:
            csv.writer(file, delimiter=";").writerows(map(danish, row) for row in deals())
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(deals())


def measure(path: Path) -> None:
    start = time.perf_counter()
    rows = read_table(path, Deal)
    read = time.perf_counter() - start
    count = len(Case(rows, SETTINGS).readings)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(
        f"{path.name}: {len(rows):,} rows in {read:.1f} s, with {count} readings {time.perf_counter() - start:.1f} s "
        f"(CPU of the whole process {time.process_time():.1f} s), peak {peak:.2f} GB"
    )


if __name__ == "__main__":
    for form in sys.argv[1:] or FORMS:
        if form not in FORMS:
            measure(Path(form))
            continue
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, form))  # A fresh process reads it, so that the peak is the reader's alone.
            subprocess.run([sys.executable, "-m", __spec__.name, Path(folder, form)], check=True)
