"""Check a study from its files alone, with code that shares nothing with the code that wrote them.

For any study: the records are whole and unedited, the plan came first, and the runs, counts, costs, estimates and
verdicts in facts.json follow from them. Then the study's own verifier, if it has one, checks its measures and figures.

This RUNS THE PYTHON FILE that plan.json names as the verifier. For a study that you do not trust, add --generic.

  forklab verify records/coin_flip/claude-sonnet-5-5
  forklab verify records --selftest

The exit code is 0 if nothing differs, 1 if anything does or a plant is missed, and 2 if there is no study.
"""

import argparse
from itertools import chain
from pathlib import Path

from ..errors import ForklabError, printable, usd
from ..verify.checks import check
from ..verify.folder import Folder
from ..verify.own import Broken, OwnVerifier, Unchecked
from ..verify.selftest import generic_plants, own_plants


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="a study's folder, or a folder of several")
    parser.add_argument("--selftest", action="store_true", help="plant errors in scratch copies; each must be caught")
    parser.add_argument("--generic", action="store_true", help="do not run the study's own verifier")


def run(args: argparse.Namespace) -> int:
    marks = ("*/" * depth + name for depth in range(3) for name in ("plan.json", "facts.json"))
    folders = sorted({path.parent for mark in marks for path in args.study.glob(mark)})
    folders = [args.study] if args.study in folders else folders
    waiting = [folder for folder in folders if _only_registered(folder)]
    if len(waiting) == len(folders):
        reason = "It is registered, but has no runs yet." if waiting else "A study is records/<experiment>/<study>."
        raise ForklabError(f"There is no study to verify in {args.study}. {reason}")
    for folder in waiting:
        _say(f"{folder}: registered, with no runs yet")
    passed = [_verify(Folder(folder), args.selftest, args.generic) for folder in folders if folder not in waiting]
    if len(passed) > 1:
        _say(f"{sum(passed)} of {len(passed)} studies verified.")
    return 0 if all(passed) else 1


def _only_registered(folder: Path) -> bool:
    calls = folder / "calls.jsonl"
    return not ((folder / "facts.json").exists() or (calls.exists() and calls.stat().st_size))


def _verify(study: Folder, selftest: bool, generic: bool) -> bool:
    _say(str(study.path))
    findings, verifier = check(study), None
    if findings.readable:
        if study.plan.get("mode") == "fake":
            _say(f"  FAKE study, answered by {study.plan.get('fake')!r}: it says nothing about any real model.")
        try:
            if generic:
                raise Unchecked("The study's own verifier was not run (--generic).")
            loaded = OwnVerifier(study)
            findings.differences += [f"{loaded.name}: {text}" for text in loaded.differences(study)]
            verifier = loaded
        except Unchecked as reason:
            findings.unchecked.append(str(reason))
        except Broken as error:
            findings.differ(str(error))
    for text in findings.unchecked:
        _say(f"  not checked: {text}")
    for text in findings.differences:
        _say(f"  DIFFERS: {text}")
    if findings.differences:
        count = len(findings.differences)
        _say(f"  Failed: {count} difference{'s' * (count > 1)}." + " The selftest needs a study with none." * selftest)
        return False
    facts = study.facts
    partly = study.plan["verifier"] and not verifier
    result = f"Verified, also by {verifier.name}" if verifier else "Verified only in part" if partly else "Verified"
    _say(
        f"  {result}: {facts['finished']} of {facts['planned']} runs, {facts['calls']} calls,"
        f" {usd(facts['cost_usd']['total'])}." + " See above for what was not checked." * bool(partly)
    )
    return _selftest(study, verifier) if selftest else True


def _selftest(study: Folder, verifier: OwnVerifier | None) -> bool:
    caught = []
    for result in chain(generic_plants(study), own_plants(study, verifier) if verifier else ()):
        caught.append(result.caught)
        _say(f"  caught: {result.plant}" if result.caught else f"  MISSED: {result.plant}. {result.detail}")
    _say(f"  Selftest: {sum(caught)} of {len(caught)} planted errors caught.")
    return all(caught)


def _say(text: str) -> None:
    print(printable(text.replace("\n", "\\n")), flush=True)
