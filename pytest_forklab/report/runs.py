"""The runs that a report lists, and the check on what is quoted from them."""

from ..design import run_id, run_label
from ..errors import ForklabError
from ..records.run import Run
from ..records.study import Study


def listed_runs(study: Study) -> list[Run]:
    """Every planned run in design order, with the outcome `missing` where it has no record. A pilot plans none."""
    recorded = {run.id: run for run in study.runs}
    planned = (
        recorded.get(run_id(entry["cell"], repeat)) or Run(entry["cell"], repeat, "missing")
        for entry in study.facts["design"]["cells"]
        for repeat in range(entry["repeats"])
    )
    return [run for run in planned if run.outcome != "missing" or study.plan["mode"] != "pilot"]


def check_quotes(study: Study) -> None:
    """Refuse a study in which a pinned quote is not in its run word for word."""
    quotes = study.facts["figures"].get("quotes")
    if not quotes:
        return
    runs = {run.id: run for run in study.runs}
    try:
        for pin in quotes:
            run = runs.get(run_id(pin["cell"], pin["repeat"]))
            text = run.measures.get(pin["measure"]) if run else None
            if not (isinstance(text, str) and pin["quote"].strip() and pin["quote"] in text):
                raise ForklabError(
                    f"{study.folder}: the pinned quote {pin['quote']!r} is not in the {pin['measure']!r} of the run"
                    f" {run_label(pin['cell'], pin['repeat'])} word for word. Copy it exactly or remove it, and run"
                    " the experiment again."
                )
    except (KeyError, TypeError, AttributeError):
        raise ForklabError(
            f"{study.folder}: the figure 'quotes' is kept for the list that pinned_quotes() returns. Rename yours."
        ) from None
