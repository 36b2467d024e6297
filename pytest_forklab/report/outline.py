"""Everything that a report says of one study in words, for the page and for Markdown."""

from dataclasses import dataclass

from ..records.call import Json
from ..records.study import Study
from . import wording
from .calls import CallLines
from .changes import change_tables
from .format_1 import completed_facts
from .tables import Table, figure_tables
from .verdicts import Worded, all_worded


@dataclass(frozen=True, slots=True)
class Outline:
    """`facts` has every key that the wording reads, whatever the study's format. `notes` are warnings."""

    facts: Json
    name: str
    fake_warning: str | None
    headline: str
    overview: list[str]
    notes: list[str]
    verdicts: list[Worded]
    changes: list[Table]
    tables: list[Table]


def outline_of(study: Study, calls: CallLines | None = None) -> Outline:
    """`calls` is the study's `calls.jsonl`, where that has been read already."""
    facts = completed_facts(study, calls)
    return Outline(
        facts,
        f"{study.plan['experiment']} / {study.plan['study']}",
        wording.fake_warning(facts),
        wording.headline(facts),
        wording.overview(facts),
        [*wording.unfinished(facts), *wording.cautions(facts), *wording.changed_records(study)],
        all_worded(facts),
        change_tables(facts),
        figure_tables(facts),
    )
