"""A study as a whole in plain words, from its facts: who answered, how far it came, what it cost and what it found."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ..errors import usd
from ..experiment import VERDICTS
from ..providers import PRESETS
from ..records.call import Json
from ..records.files import file_digest
from ..records.run import Run
from ..records.study import Study
from .numbers import counted, listed
from .verdicts import registered_verdict, sentence, word_of

FAKE_WARNING = "FAKE STUDY. No model was called: a function wrote these answers, so nothing here is a finding."
CAUSES = {
    "cap": "stopped by the spending cap",
    "api": "API error",
    "stopped": "interrupted",
    "edit": "stopped by an edit",
    "unrecorded": "not recorded",
    "varies": "not repeatable",
    "tool": "broken tool",
    "timeout": "timed out",
    "crash": "crashed",
    "trial": "error in the trial",
}
OUTCOMES = {"refused": "that the model refused to answer"}


def labels(studies: Sequence[Study]) -> list[str]:
    """The shortest names that tell the studies apart."""
    experiments = [study.plan["experiment"] for study in studies]
    names = [study.plan["study"] for study in studies]
    both = [f"{experiment} / {name}" for experiment, name in zip(experiments, names, strict=True)]
    for found in (names, experiments, both, [study.folder.resolve().name for study in studies]):
        if len(set(found)) == len(studies):
            return found
    return [f"{name} ({number})" for number, name in enumerate(both, 1)]


def fake_warning(facts: Json) -> str | None:
    """`facts` may be the plan too."""
    return FAKE_WARNING if facts["mode"] == "fake" else None


def answered_by(facts: Json, models: Iterable[str] | None = None) -> str:
    """The fake, or the models whose replies are in the records: `models`, or by default all the trial's."""
    if facts["mode"] == "fake":
        return f"the fake {facts['fake']!r}"
    return listed(sorted(facts["models"]) if models is None else sorted(models))


def status(run: Run, cause: str | None) -> str:
    """How a run ended, in a word or three."""
    if run.outcome == "ok" and run.detail:
        return "failed an assert"
    return CAUSES.get(cause or "", run.outcome.replace("_", " "))


def progress(facts: Json) -> str:
    """How many runs finished, with those that have no answer apart by cause."""
    outcomes, causes = Counter[str](facts["outcomes"]), facts["causes"]
    planned = outcomes.total() if facts["mode"] == "pilot" else facts["planned"]
    if outcomes["ok"] == planned:
        return f"{planned:,} of {counted(planned, 'run')} scored"
    outcomes.update(missing=planned - outcomes.total(), error=-sum(causes.values()))
    others = [(OUTCOMES.get(name, name.replace("_", " ")), count) for name, count in outcomes.items() if name != "ok"]
    others += [(CAUSES.get(cause, cause), count) for cause, count in causes.items()]
    counts = ", ".join(f"{count:,} {name}" for name, count in sorted(others, key=lambda pair: -pair[1]) if count > 0)
    return f"{outcomes['ok']:,} of {counted(planned, 'run')} scored ({counts})"


def without_numbers(message: str) -> str:
    """What stays the same in messages that differ only in their numbers and ids, so that they can be counted as one."""
    return " ".join(word for word in message.split() if not any(map(str.isdigit, word)))


def overview(facts: Json) -> list[str]:
    judges = "" if facts["mode"] == "fake" else listed(sorted(facts.get("judge_models", ())))
    answered = f"Answered by {models}" if (models := answered_by(facts)) else "No model has answered"
    others = other_endpoints(facts)
    if others and len(facts["endpoints"]) == 1:
        answered, others = f"{answered} at {next(iter(facts['endpoints'].values()))}", []
    return [
        answered,
        *([f"judged by {judges}"] if judges else []),
        *others,
        progress(facts),
        counted(facts["calls"], "call"),
        f"cost {usd(facts['cost_usd']['total'])}",
    ]


def headline(facts: Json) -> str:
    if facts["mode"] == "pilot":
        return "This is a pilot: it registers nothing and gives no verdict."
    order = (*VERDICTS, "error", "skipped", "not judged", "deleted")
    entries = sorted(facts["hypotheses"].values(), key=lambda entry: order.index(word_of(entry)))
    if not entries:
        return "This study has no hypothesis, so there is no verdict."
    counts = ", ".join(f"{count} {kind}" for kind, count in Counter(map(_kind, entries)).items())
    return f"{counted(len(entries), 'hypothesis', 'hypotheses')}: {counts}."


def _kind(entry: Json) -> str:
    notes = ["post-hoc"] if entry["registered"] == "post-hoc" and not entry["deleted"] else []
    notes += [f"{verdict} as registered"] if (verdict := registered_verdict(entry)) else []
    return f"{word_of(entry)} ({'; '.join(notes)})" if notes else word_of(entry)


def unfinished(facts: Json) -> list[str]:
    """The notice on a study some of whose runs have yet to be carried out."""
    left = facts["planned"] - facts["finished"] - facts["outcomes"].get("not_needed", 0)
    if facts["mode"] == "pilot" or left <= 0:
        return []
    advice = "Run it again to finish it."
    if capped := facts["causes"].get("cap", 0):
        others = f", and {left - capped:,} more did not finish" if left > capped else ""
        why = f"the spending cap stopped it with {counted(capped, 'run')} still to do{others}"
        advice += " The cap starts anew each time, so raise it only if no further run finishes."
    else:
        why = f"{left:,} of its {counted(facts['planned'], 'run')} did not finish"
    return [f"This study is unfinished: {why}. {advice}"]


def other_endpoints(facts: Json) -> list[str]:
    """Each provider whose replies did not come from its maker's own address."""
    return [
        f"{provider} answered from {address}"
        for provider, address in facts.get("endpoints", {}).items()
        if provider not in PRESETS or address != PRESETS[provider].url
    ]


def origins(facts: Json) -> list[str]:
    """Which runs were not answered by calls of this study, and what its cost leaves out."""
    found = []
    if facts.get("without_calls"):
        found.append(f"{counted(facts['without_calls'], 'run')} made no model call that forklab saw")
    if held := facts.get("held_usd"):
        found.append(f"lost replies may have cost up to {usd(held)} more")
    if estimated := facts.get("estimated_calls"):
        found.append(f"for {counted(estimated, 'call')} with no usage or price, the cost is the most that it could be")
    if reused := facts.get("reused"):
        runs, paid = counted(reused["runs"], "run"), usd(reused["cost_usd"])
        found.append(f"{runs} reused from the study {reused['study']}, which paid {paid} for them")
    return found


def cautions(facts: Json) -> list[str]:
    """What else a reader must know before trusting the verdicts."""
    return [
        sentence(text)
        for text in (*(f"Every verdict is post-hoc: {why}" for why in facts["post_hoc"]), *origins(facts))
    ]


def tool_errors(facts: Json) -> str | None:
    tools = [f"{name} {counted(count, 'time')}" for name, count in Counter[str](facts.get("tool_errors")).most_common()]
    return f"tools answered with an error: {listed(tools)}" if tools else None


def changed_records(study: Study) -> list[str]:
    records = study.facts["records"]
    found = ["The records were once edited outside forklab."] if records["edited"] else []
    for name in ("plan.json", "runs.jsonl", "calls.jsonl"):
        path = study.folder / name
        if path.exists() and file_digest(path) != records[path.stem]:
            found.append(f"{name} has changed since these verdicts were reached. Run the experiment again.")
    return found
