"""Scores the figure reader on labelled memos about our deals: python -m tests.coin_flip.figure_score MEMOS.jsonl

Each line has `language`, `memo` and `shown`, the effects that the memo shows, to one decimal.
"""

import json
import sys
from pathlib import Path

from pytest_forklab import find_figures

from .support import case_of, our_rows


def score(path):
    """For each memo: the effects that it shows, those that were missed, and those that were counted wrongly."""
    case = case_of(our_rows())
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        memo = json.loads(line)
        figures = find_figures(memo["memo"], case.effects, language=memo["language"], others=case.other_figures)
        found = {round(case.effects[figure.keys[0]], 1) for figure in figures if not figure.ambiguous}
        shown = set(memo["shown"])
        yield shown, shown - found, found - shown


if __name__ == "__main__":
    memos = list(score(sys.argv[1]))
    for number, (_, missed, wrong) in enumerate(memos, 1):
        if missed or wrong:
            print(f"memo {number}: missed {sorted(missed)}, counted wrongly {sorted(wrong)}")
    shown, missed, wrong = (sum(map(len, column)) for column in zip(*memos, strict=True))
    right = sum(not (memo[1] or memo[2]) for memo in memos)
    print(f"{right} of {len(memos)} memos right; {shown - missed} of {shown} figures found; {wrong} counted wrongly")
