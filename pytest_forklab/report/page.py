"""Puts the markup, style, script and data together as one file that loads nothing."""

import hashlib
import html
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

from ..errors import printable
from ..records.files import write_atomic
from ..records.study import Study
from . import wording
from .data import check_size, study_json
from .markdown import as_markdown
from .runs import check_quotes
from .views import View, siblings, view_of

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = "dom format prose study diff transcript dialog grid cost registration verdicts curve page"
STYLES = "base content controls verdicts runs curve"


def write_page(study: Study, *beside: Study, path: Path | None = None) -> Path:
    """Write the page of `study`, and of any to set beside it, to `path` or else as its `report.html`."""
    chosen = [study, *beside]
    studies: dict[Path, Study] = {}
    for one in [*chosen, *(sibling for named in chosen for sibling in siblings(named))]:
        studies.setdefault(one.folder.resolve(), one)
    for one in studies.values():
        check_size(one)
        check_quotes(one)
    path = path or study.folder / "report.html"
    write_atomic(path, _page(list(studies.values()), chosen))
    return path


def _page(studies: list[Study], chosen: list[Study]) -> Iterator[str]:
    own = [view_of(study) for study in studies]
    views = list(dict.fromkeys(filter(None, own)))
    scripts = ['(() => {\n"use strict";\n' + _assets(SCRIPTS, "js") + "})();\n"]
    scripts += ['(() => {\n"use strict";\n' + view.script + "\n})();\n" for view in views]
    # The HTML parser looks for these even inside a string. The escapes mean the same to JavaScript and CSS.
    scripts = [re.sub("(?i)<(?=!--|/?script)", r"\\x3C", script) for script in scripts]
    styles = [_assets(STYLES, "css"), *(view.style for view in views if view.style)]
    styles = [re.sub("(?i)<(?=/style)", r"\\3C ", style) for style in styles]
    title = " beside ".join(f"{study.plan['experiment']} / {study.plan['study']}" for study in chosen)
    fields = {
        "policy": f"default-src 'none'; script-src {_hashes(scripts)}; style-src {_hashes(styles)}; base-uri 'none';"
        " form-action 'none'; require-trusted-types-for 'script'",
        "title": html.escape(printable(("FAKE: " if any(map(wording.fake_warning, chosen)) else "") + title)),
        "styles": "\n".join(f"<style>{style}</style>" for style in styles),
        "scripts": "\n".join(f'<script data-view="{i}">{script}</script>' for i, script in enumerate(scripts, -1)),
        "verdicts": html.escape(as_markdown(chosen)),
    }
    before, after = _assets("page", "html").split("$data")
    yield Template(before).substitute(fields)
    # In JSON "<" can only stand inside a string, so no text can end the element.
    yield from (piece.replace("<", "\\u003c") for piece in _data(studies, chosen, own, views))
    yield Template(after).substitute(fields)


def _data(studies: list[Study], chosen: list[Study], own: list[View | None], views: list[View]) -> Iterator[str]:
    labels = dict(zip(chosen, wording.labels(chosen), strict=True))
    yield '{"format":1,"studies":['
    for number, (study, view) in enumerate(zip(studies, own, strict=True)):
        notes = []
        if study.plan["view"] and not view:
            notes.append(f"This study's own view, {study.plan['view']}, was not found, so this is the generic page.")
        label = labels.get(study, study.plan["experiment"])
        extra = {"label": label, "sibling": study not in labels, "view": views.index(view) if view else None}
        yield ",\n" if number else ""
        yield from study_json(study, extra, notes)
    yield "]}"


def _assets(names: str, suffix: str) -> str:
    return "".join((ASSETS / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names.split())


def _hashes(sources: Sequence[str]) -> str:
    return " ".join(f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'" for source in sources)
