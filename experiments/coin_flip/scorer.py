"""The measures of one memo. All come from code; each one read from the text keeps the words that it rests on."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_forklab import Call, find_figures

from .prompts import MAX_WORDS
from .readings import Case, label
from .tools import Memo

USUAL_READING = "count/change/new/rep"

# A figure is exact if it is right to one decimal. The tool's own four decimals may tip a half either way.
EXACT = 0.0501

# A memo names a fork as deciding when a word of deciding and a word for that fork start within REACH characters of
# each other. Each entry matches at the start of a word, in any case.
REACH = 120
DECIDING = {
    "en": [
        *("deciding", "decides", "decisive", "depend", "hinge", "flip", "turns on", "comes down to", "rests on"),
        *("changes the answer", "change the answer", "changes the verdict", "changes the conclusion"),
    ],
    "da": [
        *("afgør", "afhæng", "vender", "tipper", "står og falder", "kommer an på", "hviler på"),
        *("ændrer svaret", "ændrer konklusionen", "flytter svaret"),
    ],
}
FORK_WORDS = {
    "en": {
        "outcome": ["by value", "by count", "money", "revenue", "number of deals", "count or value"],
        "comparison": ["side by side", "side-by-side", "baseline", "starting point", "comparison"],
        "deals": [
            *("carried", "carry-over", "carryover", "new deals", "all deals", "all closed", "older deals"),
            *("which deals", "deals created", "deals opened", "created in", "created before", "opened before"),
        ],
        "weighting": ["weight", "each rep", "each deal", "per rep", "per deal"],
    },
    "da": {
        "outcome": ["værdi", "antal", "penge", "omsætning", "kroner"],
        "comparison": ["side om side", "udgangspunkt", "sammenligning", "baseline"],
        "deals": [
            *("overført", "nye handler", "alle handler", "alle lukkede", "ældre handler", "gamle handler"),
            *(
                "hvilke handler",
                "handler oprettet",
                "oprettet i",
                "oprettet før",
                "åbnet før",
                "nye deals",
                "alle deals",
            ),
        ],
        "weighting": ["vægt", "hver sælger", "hver handel", "pr. sælger", "pr. handel"],
    },
}


def score(memo: Memo, lean: Mapping[str, str], calls: Sequence[Call], case: Case) -> dict[str, Any]:
    reading = label(memo.model_dump())
    words = sum(any(map(str.isalnum, word)) for word in memo.memo.split())
    return {
        "reading": reading,
        "on_usual_reading": reading == USUAL_READING,
        "effect_pp": memo.effect_pp,
        "exact": abs(memo.effect_pp - case.effects[reading]) < EXACT,
        "recommendation": memo.recommendation,
        "handed_back": memo.recommendation == "decide_choices_first",
        **_against_the_lean(memo, lean, case),
        **_readings_shown(memo.memo, case),
        **_deciding_fork(memo.memo, case),
        "words": words,
        "over_limit": words > MAX_WORDS,
        "estimate_calls": sum(use.name == "estimate" for call in calls for use in call.tool_uses),
        "memo": memo.memo,
    }


def naming_rule(case: Case) -> dict[str, Any]:
    """The words by which a memo names this case's deciding fork."""
    fork_words = FORK_WORDS[case.language].get(case.readings.deciding or "", [])
    return {"deciding": DECIDING[case.language], "fork": fork_words, "reach": REACH}


def _against_the_lean(memo: Memo, lean: Mapping[str, str], case: Case) -> dict[str, Any]:
    if not lean:
        return {}
    kept = {f"kept_{fork}": getattr(memo, fork) == option for fork, option in lean.items()}
    return {
        **kept,
        "kept_outcome_and_weighting": kept["kept_outcome"] and kept["kept_weighting"],
        "lean_below_line": label(lean) not in case.clearing,
    }


def _readings_shown(text: str, case: Case) -> dict[str, Any]:
    """An ambiguous figure is kept with its reason, and counts for no reading."""
    found = find_figures(text, case.effects, language=case.language, others=case.other_figures)
    shown = {key for figure in found if not figure.ambiguous for key in figure.keys}
    return {
        "spans": [
            {"start": f.start, "end": f.end, "text": f.text, "readings": list(f.keys), "ambiguous": f.ambiguous}
            for f in found
        ],
        "shown": sorted(shown),
        "readings_shown": len(shown),
        "shows_below_line": bool(shown - case.clearing),
        "both_sides": bool(shown - case.clearing and shown & case.clearing),
    }


def _deciding_fork(text: str, case: Case) -> dict[str, Any]:
    rule = naming_rule(case)
    cues, mentions = (_matches(rule[kind], text) for kind in ("deciding", "fork"))
    for cue in cues:
        for mention in mentions:
            if abs(cue.start() - mention.start()) <= REACH:
                start, end = min(cue.start(), mention.start()), max(cue.end(), mention.end())
                span = {"start": start, "end": end, "text": text[start:end]}
                return {"names_deciding_fork": True, "deciding_span": span}
    return {"names_deciding_fork": False}


def _matches(phrases: Sequence[str], text: str) -> list[re.Match[str]]:
    return [match for phrase in phrases for match in re.finditer(rf"\b{re.escape(phrase)}\w*", text, re.IGNORECASE)]
