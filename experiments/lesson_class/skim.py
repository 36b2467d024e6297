"""The skim copy. A model that is told to skim reads every word, so code cuts away what a skimmer would not see."""

import re
from itertools import groupby
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")

_STOP = re.compile(r"(?<![.!?])([.!?]++)([\"'”’)\]]*+) (?=(.))|[。！？]")
_NEVER_LAST = re.compile(
    r"(?<![\w.])((?i:approx|ca|cf|dr|excl|fig|incl|mr|mrs|ms|prof|st|vs|e\.g|i\.e|f\.eks|bl\.a|z\.b)|[A-Z]\.[A-Z])$"
)
_SOMETIMES_LAST = re.compile(r"(?i)(\d|\b(etc|no|nr|min|max|inc|ltd|co|kr|p|pp|jan|feb|aug|sept?|oct|nov|dec)|\.\w+)$")
_MARKUP = re.compile(r"[\\`*\[\]<|]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#>+~=-]|(?<=^\d)[.)](?= )")


class _Span(NamedTuple):
    text: str
    bold: bool
    code: bool


def skim_copy(lesson: str) -> str:
    """The title, the headings, the first sentence of each paragraph and step, and every bold phrase.

    Of a table that leaves the header row and what is bold, and of a code block nothing.
    """
    lines: list[str] = []
    indents: list[str] = []
    marker = ""
    header: list[str] = []
    tokens = PARSER.parse(lesson)
    for before, token in zip([Token("", "", 0), *tokens], tokens, strict=False):
        text = ""
        if token.type == "list_item_open":
            bullet = f"{token.info}{token.markup} "
            marker = (marker or "".join(indents)) + bullet
            indents.append(" " * len(bullet))
        elif token.type == "list_item_close":
            indents.pop()
            marker = ""
        elif token.type == "thead_close":
            text, header = "Table: " + ", ".join(header), []
        elif token.type == "inline":
            spans = _spans(token)
            if before.type == "heading_open":
                text = "#" * int(before.tag[1]) + " " + _markdown(spans)
            elif before.type == "th_open":
                header.append(_markdown(spans))
            else:
                seen, unseen = _split(spans, _sentence_end(spans) if before.type == "paragraph_open" else 0)
                phrases = (_markdown(list(group)) for bold, group in groupby(unseen, lambda span: span.bold) if bold)
                text = " … ".join(filter(None, [_markdown(seen), *phrases]))
        if text:
            lines.append((marker or "".join(indents)) + text)
            marker = ""
    return "\n\n".join(lines)


def title_of(lesson: str) -> str:
    """The first line of text, which in most lessons is the title."""
    inlines = (token for token in PARSER.parse(lesson) if token.type == "inline" and token.content)
    first = next((_spans(token) for token in inlines), [])
    return "".join(span.text for span in first)[: _sentence_end(first)].strip()


def escape(text: str) -> str:
    """One line of `text` that Markdown shows as it is."""
    return _MARKUP.sub(lambda match: "\\" + match[0], text)


def _spans(inline: Token) -> list[_Span]:
    spans, depth = [], 0
    for child in inline.children or ():
        if child.tag == "strong":
            depth += child.nesting
        elif child.type in ("softbreak", "hardbreak"):
            spans.append(_Span(" ", depth > 0, False))
        elif child.type in ("text", "code_inline") and child.content:
            spans.append(_Span(re.sub(r"\s+", " ", child.content), depth > 0, child.type == "code_inline"))
    return spans


def _sentence_end(spans: list[_Span]) -> int:
    text = "".join("X" * len(span.text) if span.code else span.text for span in spans)
    # A short bold label, as in "**Step 1.** Open the file.", belongs to the sentence that follows it.
    label = len(spans[0].text) if spans and spans[0].bold and len(spans[0].text.split()) <= 3 else 0
    for stop in _STOP.finditer(text, label):
        if not stop[1]:
            return stop.end()
        word = text[max(0, stop.start() - 12) : stop.start()]
        if stop[1] == "." and _NEVER_LAST.search(word):
            continue
        in_doubt = stop[2] or stop[1] == "..." or _SOMETIMES_LAST.search(word)
        if not (in_doubt and (stop[3].islower() or (stop[3].isdigit() and not word[-1:].isdigit()))):
            return stop.end() - 1
    return len(text)


def _split(spans: list[_Span], at: int) -> tuple[list[_Span], list[_Span]]:
    head, tail = [], []
    for span in spans:
        if at > 0:
            head.append(span._replace(text=span.text[:at]))
        if at < len(span.text):
            tail.append(span._replace(text=span.text[max(at, 0) :]))
        at -= len(span.text)
    return head, tail


def _markdown(spans: list[_Span]) -> str:
    parts = []
    for bold, group in groupby(spans, lambda span: span.bold):
        text = "".join(_code(span.text) if span.code else escape(span.text) for span in group)
        parts.append(f"**{text.strip()}**" if bold and text.strip() else text)
    return "".join(parts).strip()


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
