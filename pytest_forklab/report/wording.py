"""A study and its verdicts in plain words. The page and the Markdown both say these."""

from collections import Counter
from collections.abc import Sequence

from ..experiment import VERDICTS
from ..records.call import Json
from ..records.files import file_digest
from ..records.study import Study

ESTIMATED = {
    "supported": "The claim holds over the whole interval.",
    "refuted": "The claim fails over the whole interval.",
    "inconclusive": "These runs cannot tell whether the claim holds. That is no evidence against it.",
}
COUNTED = {
    "supported": "True of these runs. A count has no interval, so it says nothing of further runs.",
    "refuted": "Not true of these runs. A count has no interval, so it says nothing of further runs.",
    "inconclusive": "These runs do not settle the count.",
}
SHUFFLED = {
    "supported": "More moved than chance explains.",
    "inconclusive": "These runs show no more movement than chance explains. That does not prove that there is none.",
}


def labels(studies: Sequence[Study]) -> list[str]:
    """The shortest names that tell the studies apart."""
    experiments = [study.plan["experiment"] for study in studies]
    names = [study.plan["study"] for study in studies]
    both = [f"{experiment} / {name}" for experiment, name in zip(experiments, names, strict=True)]
    for found in (names, experiments, both, [study.folder.resolve().name for study in studies]):
        if len(set(found)) == len(studies):
            return found
    return [f"{name} ({number})" for number, name in enumerate(both, 1)]


def fake_warning(study: Study) -> str | None:
    if study.plan["mode"] != "fake":
        return None
    return "FAKE STUDY. No model was called: a function wrote these answers, so nothing here is a finding."


def answered_by(study: Study) -> str:
    return f"the fake {study.plan['fake']!r}" if study.plan["mode"] == "fake" else str(study.facts["model"])


def overview(study: Study) -> list[str]:
    facts = study.facts
    outcomes = (f"{count:,} {name.replace('_', ' ')}" for name, count in facts["outcomes"].items() if count)
    planned = "" if study.plan["mode"] == "pilot" else f" of {facts['planned']:,}"
    return [
        f"Answered by {answered_by(study)}",
        f"{facts['finished']:,}{planned} runs finished ({', '.join(outcomes) or 'none recorded'})",
        f"{facts['calls']:,} calls",
        f"USD {facts['cost_usd']['total']:,.2f}",
    ]


def headline(study: Study) -> str:
    if study.plan["mode"] == "pilot":
        return "This is a pilot: it registers nothing and gives no verdict."
    counts = Counter(_word(hypothesis) for hypothesis in study.facts["hypotheses"].values())
    order = (*VERDICTS, "not judged", "deleted")
    found = ", ".join(f"{counts[word]} {word}" for word in order if counts[word])
    if not found:
        return "This study has no hypothesis, so there is no verdict."
    return f"{counts.total()} {'hypothesis' if counts.total() == 1 else 'hypotheses'}: {found}."


def warnings(study: Study) -> list[str]:
    """What a reader must know before trusting the verdicts."""
    records = study.facts["records"]
    found = [f"Every verdict is post-hoc: {_sentence(reason)}" for reason in study.facts["post_hoc"]]
    if records["edited"]:
        found.append("The records were once changed by another hand than pytest-forklab's.")
    for name in ("plan.json", "runs.jsonl", "calls.jsonl"):
        path = study.folder / name
        if path.exists() and file_digest(path) != records[path.stem]:
            found.append(f"{name} has changed since these verdicts were reached. Run the experiment again.")
    return found


def verdicts(study: Study) -> list[Json]:
    """Each hypothesis of `facts.json`, with its `name`, `title`, `word`, `meaning` and `labels`."""
    found = []
    for name, hypothesis in study.facts["hypotheses"].items():
        title = " ".join((hypothesis["description"] or "").split("\n\n")[0].split())
        title = title or name.removeprefix("test_").replace("_", " ").capitalize()
        # A fake study registers nothing, so "pre-registered" would be untrue of it.
        marks = ["fake"] if fake_warning(study) else []
        marks += [hypothesis["registered"]] if not marks or hypothesis["registered"] == "post-hoc" else []
        marks += ["descriptive"] if hypothesis.get("descriptive") else []
        marks += ["approximate"] if (hypothesis.get("estimate") or {}).get("approximate") else []
        words = {"title": title, "word": _word(hypothesis).capitalize(), "meaning": _meaning(hypothesis)}
        reasons = [_sentence(reason) for reason in hypothesis["reasons"] if "post-hoc" in marks]
        found.append({**hypothesis, "name": name, **words, "labels": marks, "reasons": reasons})
    return found


def _word(hypothesis: Json) -> str:
    return "deleted" if hypothesis["deleted"] else hypothesis["verdict"] or "not judged"


def _meaning(hypothesis: Json) -> str:
    if hypothesis["deleted"]:
        return f"It was registered, but {_sentence('; '.join(hypothesis['reasons']) or 'it has been deleted')}"
    if hypothesis["verdict"] is None:
        return "It has not been judged on these runs. Run the whole experiment to get its verdict."
    meanings = COUNTED if hypothesis["descriptive"] else SHUFFLED if hypothesis["movement"] else ESTIMATED
    return meanings.get(hypothesis["verdict"]) or ESTIMATED[hypothesis["verdict"]]


def _sentence(text: str) -> str:
    return text.rstrip(".") + "."
