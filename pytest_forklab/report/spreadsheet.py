"""The runs as CSV."""

import csv
import io
import json
from collections.abc import Sequence

from ..errors import printable
from ..records.study import Study
from . import wording
from .calls import CallLines
from .runs import listed_runs

FORMULA_STARTS = tuple("=+-@＝＋－＠")
FIELDS = ("repeat", "outcome", "detail", "cost_usd", "judge_cost_usd")


def as_csv(studies: Sequence[Study]) -> str:
    """A row for each planned run. Factors and measures are prefixed, since they may share a name with anything."""
    runs = [listed_runs(study) for study in studies]
    factors = dict.fromkeys(name for study in studies for name in study.facts["design"]["factors"])
    measures = dict.fromkeys(name for some in runs for run in some for name in run.measures)
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    cells, measured = (f"cell.{name}" for name in factors), (f"measures.{name}" for name in measures)
    writer.writerow(map(_field, ["mode", "answered_by", "experiment", "study", *cells, *FIELDS, *measured]))
    for study, some in zip(studies, runs, strict=True):
        mode = "FAKE" if wording.fake_warning(study.plan) else study.plan["mode"]
        models = CallLines(study.folder / "calls.jsonl").models_by_run
        for run in some:
            answered_by = wording.answered_by(study.plan, models.get(run.id, ()))
            head = [mode, answered_by, study.plan["experiment"], study.plan["study"]]
            own = (getattr(run, name) for name in FIELDS)
            writer.writerow(map(_field, [*head, *map(run.cell.get, factors), *own, *map(run.measures.get, measures)]))
    return out.getvalue()


def _field(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return printable(json.dumps(value, ensure_ascii=False))
    # A spreadsheet runs text that starts like a formula. The apostrophe makes it text.
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
