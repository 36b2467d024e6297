import json
import shutil
from datetime import date

from experiments.coin_flip.data import OUR_DEALS, Deal
from experiments.coin_flip.readings import Case
from pytest_forklab import read_table

from ..docs_examples import ROOT, SHARED_BY_THE_STUDIES

DEFAULTS = {
    "own_deals": None,
    "language": "en",
    "pilot_rep": [],
    "before": None,
    "during": None,
    "line": 3.0,
    "currency": "DKK",
}


def our_rows():
    return read_table(OUR_DEALS, Deal)


def case_of(deals, **settings):
    return Case(deals, DEFAULTS | settings)


def deal(rep, closed, won, amount=100, created=None):
    """A rep whose name starts with P is in the pilot. Dates are (month, day) in 2026."""
    closed, created = date(2026, *closed), date(2026, *(created or closed))
    return Deal(deal_id="1", rep=rep, pilot_rep=rep[0] == "P", created=created, closed=closed, amount=amount, won=won)


def copy_alone(folder):
    """The study as a user gets it: without the other studies, their snapshots or this repository's settings."""
    for name in ("experiments/coin_flip", "skills/fork-first"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("conftest.py", *SHARED_BY_THE_STUDIES, "snapshots/test_coin_flip.ambr"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / "pytest.toml").write_text("[pytest]\n")


def only_study(folder, pattern="*"):
    (study,) = (folder / "records" / "coin_flip").glob(f"{pattern}/facts.json")
    return study.parent


def facts_of(study):
    return json.loads((study / "facts.json").read_bytes())


def verdicts_of(study):
    return [hypothesis["verdict"] for hypothesis in facts_of(study)["hypotheses"].values()]
