"""The one wording of a verdict. The terminal, junit, Markdown and the page all say these sentences."""

import re
from dataclasses import dataclass, field

from ..records.call import Json
from .estimates import EstimateWords, capital, words
from .numbers import counted, decimals_apart, decimals_for, fixed, listed

MEANINGS = {
    "supported": "The runs show that the claim holds.",
    "refuted": "The runs show that the claim does not hold.",
    "inconclusive": "These runs cannot tell whether the claim holds: the question is still open.",
}
PRE_REGISTERED = " Pre-registered means that the claim was written down before the runs."
COUNT_MEANINGS = {
    "supported": "True of these runs.",
    "refuted": "Not true of these runs.",
    "inconclusive": "These runs do not settle the count.",
}


@dataclass(frozen=True, slots=True)
class Worded:
    """A hypothesis of `facts.json` in words.

    `word` is the verdict, or why there is none: deleted, error, skipped or not judged. `labels` qualify it. `result`
    says what came out and how sure that is, `scope` what it is about, and `history` how it differs from what was
    registered. `picture` has the labels for the page's pictures, where there is an estimate.
    """

    name: str
    title: str
    word: str
    labels: list[str]
    meaning: str
    result: list[str]
    scope: list[str]
    history: list[str]
    picture: Json | None = field(default=None, repr=False)


def verdict_text(name: str, entry: Json, facts: Json) -> str:
    """The message of a hypothesis's test. Its first line starts with the verdict and holds the result.

    name: the hypothesis's test name.
    entry: its entry under `hypotheses` in `facts.json`.
    facts: the study's facts or plan, of which only `mode`, `fake`, and any `study` and `siblings` are read.
    """
    verdict = worded(name, entry, facts)
    fake = f"FAKE study ({facts['fake']}), no finding about any model"
    labels = "; ".join(fake if label == "fake" else label for label in verdict.labels)
    lines = [f"{verdict.word}: {' '.join(verdict.result)} [{labels}]", f"Claim: {verdict.title}"]
    lines += [f"As code: {entry['claim']}"] if entry.get("claim") else []
    return "\n".join([*lines, *verdict.scope, *verdict.history])


def all_worded(facts: Json) -> list[Worded]:
    return [worded(name, entry, facts) for name, entry in facts["hypotheses"].items()]


def worded(name: str, entry: Json, facts: Json) -> Worded:
    word = word_of(entry)
    title = " ".join((entry["description"] or "").split("\n\n")[0].split())
    if not title:
        title = capital(words(name.removeprefix("test_")))
    elif name.endswith("]"):
        title = f"{title} {name[name.index('[') :]}"
    labels = _labels(entry, facts)
    head = (name, title, word, labels)
    history = _history(entry)
    if word not in MEANINGS:
        return Worded(*head, "", [_why_no_verdict(entry, word)], [], history)
    meaning = (COUNT_MEANINGS if entry["descriptive"] else MEANINGS)[word]
    meaning += PRE_REGISTERED if "pre-registered" in labels else ""
    if entry["descriptive"]:
        scope = ["It is a plain count of these runs, with no interval, so it says nothing of further runs."]
        if entry.get("tests_cases"):
            scope = [
                f"It rests on a rank test of each case, at alpha {entry['alpha']:g} for all of them together. "
                "A case that is not named may still have fallen: few repeats show only a large fall."
            ]
        return Worded(*head, meaning, [_count(entry), *_doubts(entry, facts)], scope, history)
    if entry["movement"]:
        result = [*_movement(entry), *_doubts(entry, facts)]
        return Worded(*head, meaning, result, _scope(name, entry, facts), history)
    estimate = EstimateWords(entry)
    result, scope = [*estimate.result(), *_doubts(entry, facts)], [*estimate.scope(), *_scope(name, entry, facts)]
    return Worded(*head, meaning, result, scope, history, estimate.picture())


def word_of(entry: Json) -> str:
    """The verdict, or why there is none."""
    reasons = (word for word in ("deleted", "error", "skipped") if entry.get(word))
    return str(entry["verdict"] or next(reasons, "not judged"))


def registered_verdict(entry: Json) -> str | None:
    """For a hypothesis that was edited or deleted, the verdict on the claim that was registered, where it is known."""
    return (entry["original"] or {}).get("verdict")


def sentence(text: str) -> str:
    return text.rstrip(".") + "."


def _labels(entry: Json, facts: Json) -> list[str]:
    # A fake study registers nothing, so "pre-registered" would be untrue of it.
    labels = ["fake"] if facts["mode"] == "fake" else []
    labels += [entry["registered"]] if not labels or entry["registered"] == "post-hoc" else []
    labels += ["descriptive"] if entry.get("descriptive") else []
    return labels + (["approximate"] if (entry.get("estimate") or {}).get("approximate") else [])


def _why_no_verdict(entry: Json, word: str) -> str:
    if word == "deleted":
        return f"It was registered, but {sentence('; '.join(entry['reasons']) or 'it has been deleted')}"
    if word == "error":
        return f"The hypothesis itself failed, so it has no verdict: {entry['error']}"
    if word == "skipped":
        return capital(sentence(entry["skipped"]))
    return "It has not been judged on these runs. Run the whole experiment to get its verdict."


def _history(entry: Json) -> list[str]:
    found = []
    if entry["registered"] == "post-hoc" and entry["reasons"] and not entry["deleted"]:
        found.append(f"Post-hoc because: {' '.join(map(sentence, entry['reasons']))}")
    found += [f"The misspelt measure {old!r} was mended to {new!r}." for old, new in entry.get("respelt", {}).items()]
    if original := entry["original"]:
        claim = f", {original['claim']}," if original["claim"] else ""
        verdict = registered_verdict(entry)
        outcome = f"is {verdict}" if verdict else "has no recorded verdict"
        found.append(f"The registered claim{claim} {outcome} at alpha {original['alpha']:g}.")
    return found


def _count(entry: Json) -> str:
    runs = f"In {counted(entry['scored'], 'run')}"
    return f"{runs}: {listed(entry['counts'], most=3)}." if entry.get("counts") else f"It looked at {runs[3:]}."


def _movement(entry: Json) -> list[str]:
    moved, alpha = entry["movement"], (entry.get("look") or entry)["alpha"]
    spec, p = moved["spec"], moved["p"]
    found = [
        f"In {words(spec['measure'])}, {counted(len(moved['moved']), 'item')} changed with {words(spec['across'])}, "
        f"and {len(moved['noise']):,} changed between repeats of the same prompt."
    ]
    if p is not None:
        shown = fixed(p, decimals_apart([(p, alpha)], decimals_for(p, 2)))
        needed = f"{'more' if not spec['negated'] else 'no more'} movement than chance explains, at p = {alpha:g}"
        found.append(f"Chance alone would move them as much with p = {shown}; the claim needed {needed}.")
    if moved["named"]:
        found.append(f"These moved beyond chance: {listed([str(item) for item in moved['named']])}.")
    if (moved["smallest_p"] or 0) > alpha and entry["scored"] == entry["planned"]:
        found.append(f"With so few runs p cannot fall below {moved['smallest_p']:.2g}, so it takes more repeats.")
    return found


def _doubts(entry: Json, facts: Json) -> list[str]:
    """What missing runs mean for the verdict, and what it would take to settle an inconclusive one."""
    missing, more, look = entry["planned"] - entry["scored"], entry.get("more"), entry.get("look")
    found = []
    if look and look["number"] < look["of"]:
        ending = "gave up, as more runs were unlikely to settle it" if look["gave_up"] else "was decided"
        ending = "waits for runs" if entry["verdict"] == "inconclusive" and not look["gave_up"] else ending
        found.append(f"At look {look['number']} of the {look['of']} that were registered, it {ending}.")
        if entry["verdict"] != "inconclusive" and entry["estimate"]:
            found.append("A figure that decides so early tends to overstate the effect.")
    if missing and entry["verdict"] != "inconclusive":
        found.append(f"That holds however the {counted(missing, 'run')} without a result would have turned out.")
    elif missing:
        lack = f"{missing:,} of its {counted(entry['planned'], 'run')} {'has' if missing == 1 else 'have'} no result"
        found.append(f"{lack}, and could have gone either way.")
    elif more:
        units = (
            f"1 more {words(more['unit'])}" if more["units"] == 1 else f"{more['units']:,} more {_plural(more['unit'])}"
        )
        found.append(f"If the figures held, about {units} would make it {more['verdict']}.")
    elif entry["verdict"] == "inconclusive" and entry["estimate"] and not found:
        found.append(_what_it_takes(entry, facts.get("study", "STUDY")))
    if entry["verdict"] == "inconclusive" and entry["estimate"]:
        found += _wide_bounds(entry)
    if look and look["number"] == look["of"]:
        found.append(f"No earlier look decided it, so it stands at look {look['number']} of {look['of']}.")
    return found


def _wide_bounds(entry: Json) -> list[str]:
    """Where every mean is in the lowest twentieth of its bounds, it is they that keep the interval wide."""
    terms, sides = entry["estimate"]["spec"]["terms"], entry.get("sides", [])
    if not sides or any(term["statistic"] != "mean" or not term["bounds"] for term in terms):
        return []
    for term, side in zip(terms, sides, strict=True):
        least, most = term["bounds"]
        if side["value"] is None or side["value"] > least + (most - least) / 20:
            return []
    return [f"The bounds allow for a run of {most:g}, far above the average. Closer ones or median() take fewer runs."]


def _what_it_takes(entry: Json, study: str) -> str:
    """For an inconclusive estimate with no missing run, and no number of further runs that would settle it."""
    if checked := [side["measure"] for side in entry.get("sides", []) if side.get("checked")]:
        return f"It would take more labels or runs to tell. Give labels with: forklab label {study} {checked[0]}"
    if entry["estimate"]["low"] is None:
        return "No run is missing, but they are too few, or too alike, to give an interval."
    far = "far " * ("more" in entry)  # A number was looked for, and none was large enough.
    return f"No run is missing: it would take {far}more {_plural(entry['unit'])} to tell."


def _scope(name: str, entry: Json, facts: Json) -> list[str]:
    found = [_about(entry["about"])] if entry.get("about") else []
    if left_out := entry.get("left_out"):
        found.append(f"It leaves out {counted(left_out['runs'], 'run')} in cases that only one side has.")
    if (family := entry.get("family")) and family["size"] > 1:
        found.append(f"It is one of {family['size']:,} claims that share an alpha of {family['alpha']:g}.")
    others = [
        f"{one['verdicts'][name]} in {one['study']}" for one in facts.get("siblings", []) if one["verdicts"].get(name)
    ]
    return found + ([f"In other studies of this experiment the same claim is {listed(others)}."] if others else [])


def _about(about: Json) -> str:
    tried = listed([f"the {levels:,} {_plural(factor)}" for factor, levels in about["fixed"].items()])
    if len(about["fixed"]) > 2:
        tried = f"the values of {listed([words(factor) for factor in about['fixed']])}"
    if about["sampled"]:
        like = f"This verdict is about {_plural(about['sampled'])} like the {about['levels']:,} that were tried"
        return f"{like}, but only about {tried} here." if tried else f"{like}."
    subject = f"{tried} that were tried" if tried else "these same prompts"
    return f"This verdict is about {subject}, and says nothing of others."


def _plural(factor: str) -> str:
    """A factor's levels as a noun: "questions", or "values of lean deals" where an s would not do."""
    return f"{factor}s" if re.fullmatch("[a-z]{2,}[^hsxyz_\\d]", factor) else f"values of {words(factor)}"
