"""The verdicts as Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterator, Sequence

from ..errors import printable
from ..records.call import Json
from ..records.study import Study
from . import wording


def as_markdown(studies: Sequence[Study]) -> str:
    return "\n".join(line for study in studies for line in _study(study))


def _study(study: Study) -> Iterator[str]:
    fake = wording.fake_warning(study)
    yield f"## {_text(study.plan['experiment'])} / {_text(study.plan['study'])}{' (FAKE)' if fake else ''}\n"
    if fake:
        yield f"> **{fake}**\n"
    yield f"**{wording.headline(study)}** {_text('. '.join(wording.overview(study)))}.\n"
    for warning in wording.warnings(study):
        yield f"> {_text(warning)}\n"
    for verdict in wording.verdicts(study):
        yield from _verdict(verdict)
    yield ""


def _verdict(verdict: Json) -> Iterator[str]:
    yield f"- **{verdict['word']}** ({_text(', '.join(verdict['labels']))}): {_text(verdict['title'])}"
    yield f"  - {verdict['meaning']}"
    if verdict.get("summary"):
        yield f"  - Result: {_code(verdict['summary'])}"
    if verdict.get("claim"):
        yield f"  - Claim: {_code(verdict['claim'])}"
    if verdict["reasons"]:
        yield f"  - Post-hoc because: {_text(' '.join(verdict['reasons']))}"
    if original := verdict["original"]:
        yield f"  - Registered at alpha {original['alpha']}: {_code(original['claim'] or original['source'])}"


def _line(text: str) -> str:
    return " ".join(printable(text).split())


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~#!$]", r"\\\g<0>", _line(text))


def _code(text: str) -> str:
    """A code span, which is the one place where GitHub makes no link or mention of what a model may have written."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {_line(text)} {fence}" if "`" in text else f"`{_line(text)}`"
