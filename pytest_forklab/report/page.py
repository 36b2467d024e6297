"""Puts the markup, style, script and data together as one file that loads nothing."""

import hashlib
import html
import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from string import Template

from ..errors import printable
from ..records.files import write_atomic
from ..records.study import Study
from . import wording
from .data import StudyData
from .outline import Outline
from .runs import check_quotes
from .views import View, baseline_of, siblings, view_of

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = (
    "dom format markdown study address filters diff transcript files run grid cases dialog cost registration plots"
    " verdicts curve figures page"
)
STYLES = "base content controls verdicts runs curve print"


@dataclass(frozen=True, slots=True)
class _Inline:
    """A script or style as the page holds it, and the hash by which the page's policy allows it."""

    text: str
    hash: str


def write_page(study: Study, *beside: Study, path: Path | None = None, large_blobs: bool = True) -> Path:
    """Write a study's page, and return where it is.

    study: the study.
    beside: any others to set beside it.
    path: the file to write; by default the study's `report.html`.
    large_blobs: whether to include large attachments and files of steps, which the study's folder holds already.
    """
    chosen = [study, *beside]
    baseline = None if beside else baseline_of(study)
    studies: dict[Path, Study] = {}
    for one in [*chosen, *filter(None, [baseline]), *(sibling for named in chosen for sibling in siblings(named))]:
        studies.setdefault(one.folder.resolve(), one)
    data = [StudyData(one, large_blobs) for one in studies.values()]
    for one in studies.values():
        check_quotes(one)
    path = path or study.folder / "report.html"
    write_atomic(path, _page(data, chosen, baseline))
    return path


def _page(data: list[StudyData], chosen: list[Study], baseline: Study | None) -> Iterator[str]:
    own = [None if one.study is baseline else view_of(one.study) for one in data]
    views = list(dict.fromkeys(filter(None, own)))
    licence, library = _assets("vendor/LICENSE", "txt"), _assets("vendor/markdown-it", "js")
    scripts = [_script(f"/*\n{licence}*/\nfunction loadMarkdownIt() {{\n{library}return markdownit;\n}}\n")]
    sources = [_assets(SCRIPTS, "js"), *(view.script for view in views)]
    scripts += [_script(f'(() => {{\n"use strict";\n{source}\n}})();\n') for source in sources]
    styles = [_style(_assets(STYLES, "css")), *(_style(view.style) for view in views if view.style)]
    outlines = [one.outline for one in data if one.study in chosen]
    title = "FAKE: " * any(one.fake_warning for one in outlines) + " beside ".join(one.name for one in outlines)
    fields = {
        "policy": f"default-src 'none'; script-src {' '.join(script.hash for script in scripts)};"
        f" style-src {' '.join(style.hash for style in styles)}; img-src data:; base-uri 'none'; form-action 'none';"
        " require-trusted-types-for 'script'",
        "title": html.escape(printable(title)),
        "styles": "\n".join(f"<style>{style.text}</style>" for style in styles),
        "scripts": "\n".join(f'<script data-view="{i}">{script.text}</script>' for i, script in enumerate(scripts, -2)),
        "verdicts": "\n".join(line for outline in outlines for line in _without_script(outline)),
    }
    before, after = _assets("page", "html").split("$data")
    yield Template(before).substitute(fields)
    # In JSON "<" can only stand inside a string, so no text can end the element.
    yield from (piece.replace("<", "\\u003c") for piece in _data(data, chosen, baseline, own, views))
    yield Template(after).substitute(fields)


def _data(
    data: list[StudyData], chosen: list[Study], baseline: Study | None, own: list[View | None], views: list[View]
) -> Iterator[str]:
    compared = [*chosen, *filter(None, [baseline])]
    labels = dict(zip(compared, wording.labels(compared), strict=True))
    yield '{"format":1,"studies":['
    for number, (one, view) in enumerate(zip(data, own, strict=True)):
        study, notes = one.study, []
        if study.plan["view"] and not view:
            notes.append(f"This study's own view, {study.plan['view']}, was not found, so this is the generic page.")
        if study.facts.get("baseline") and chosen == [study] and not baseline:
            notes.append("Its baseline is gone or has changed since these verdicts, so its runs are not shown.")
        extra = {
            "label": labels.get(study, study.plan["experiment"]),
            "sibling": study not in chosen,
            "view": views.index(view) if view else None,
            "baseline": len(chosen) if baseline and study in chosen else None,
        }
        yield ",\n" if number else ""
        yield from one.pieces(extra, notes)
    yield "]}"


def _without_script(study: Outline) -> Iterator[str]:
    """The study's wording as HTML, for a reader whose mail program runs no script."""

    def element(tag: str, text: str, style: str = "") -> str:
        return f'<{tag} class="{style}">{html.escape(printable(text))}</{tag}>' if text else ""

    yield element("p", study.fake_warning or "", "fake-banner")
    yield element("h1", study.name)
    yield element("p", study.headline, "headline")
    yield element("p", f"{'; '.join(study.overview)}.")
    yield from (element("p", note, "notice") for note in study.notes)
    for verdict in study.verdicts:
        yield '<article class="panel stack">' + element("h3", verdict.title)
        yield element("b", f"{verdict.word.capitalize()} ({', '.join(verdict.labels)})")
        yield "".join(element("p", " ".join(part)) for part in (verdict.result, verdict.scope, verdict.history))
        yield "</article>"


@cache
def _assets(names: str, suffix: str) -> str:
    return "".join((ASSETS / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names.split())


# The HTML parser looks for these marks even inside a string. The escapes mean the same to JavaScript and CSS.
@lru_cache(8)
def _script(source: str) -> _Inline:
    return _inline(re.sub("(?i)<(?=!--|/?script)", r"\\x3C", source))


@lru_cache(8)
def _style(source: str) -> _Inline:
    return _inline(re.sub("(?i)<(?=/style)", r"\\3C ", source))


def _inline(text: str) -> _Inline:
    return _Inline(text, f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'")
