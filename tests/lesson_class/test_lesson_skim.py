import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.lesson_class.skim import PARSER, escape, skim_copy, title_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.mark.parametrize(
    "first",
    [
        "Use a tool, e.g. Excel, for this.",
        "It grew by 3.5 percent.",
        "Install version 3.5.",
        "Ask Dr. Moss, i.e. The Doctor, first.",
        "Pens, paper, etc. are free.",
        "Bring pens, paper, etc.",
        "See No. 5 in the list.",
        "The U.S. Treasury says so.",
        "Choose plan B.",
        'She said "Stop."',
        'He asked "why?" and left.',
        "Is it worth it?",
        "Run `make all. Now` in the folder.",
        "Open example.com/a.html today.",
        "Brug f.eks. Excel den 1. januar.",
        "**Step 1.** Open the file.",
        "**This whole sentence is bold.**",
    ],
)
def test_the_first_sentence_is_kept_whole_and_the_second_is_cut(first):
    assert skim_copy(f"{first} Hidden words follow. So do these.") == first


@pytest.mark.parametrize(
    ("lesson", "skim"),
    [
        ("# Title\nSetext. Two\n---\n### Deep", "# Title\n\n## Setext. Two\n\n### Deep"),
        (
            "One over\ntwo lines. Hidden, **bold. Still** and __more__.",
            "One over two lines. … **bold. Still** … **more**",
        ),
        ("Save it. `git add` is hidden.", "Save it."),
        ("Save it. iPhones are hidden.", "Save it."),
        ("先保存。然后关闭。", "先保存。"),
        (
            "3. Open. Hidden.\n   - Sub. Hidden.\n     1) Deep. Hidden.\n4. Close",
            "3. Open.\n\n   - Sub.\n\n     1) Deep.\n\n4. Close",
        ),
        ("- One. Hidden.\n\n  Two. Hidden.\n-\n- - Three. Hidden.", "- One.\n\n  Two.\n\n- - Three."),
        ("| Plan | Price |\n|---|---|\n| Hidden. | **9 kr.** hidden |", "Table: Plan, Price\n\n**9 kr.**"),
        ("Run this.\n\n```sh\n# hidden **hidden**\n```\n\n    hidden too", "Run this."),
        ("> Quoted. Hidden.\n\n![hidden](a.png)\n\n[Link](http://hidden). Hidden.", "Quoted.\n\nLink."),
        ("Not \\*\\*bold\\*\\* or <b>this</b>. Nor `**hidden**`.", "Not \\*\\*bold\\*\\* or \\<b>this\\</b>."),
    ],
)
def test_each_kind_of_block(lesson, skim):
    assert skim_copy(lesson) == skim


BLOCKS = {
    "paragraph": "{first} {rest}",
    "step": "1. {first} {rest}",
    "nested": "- Outer.\n  - {first}\n    {rest}",
    "quote": "> {first} {rest}",
}
FILLERS = ["", "e.g. This", "3.5", "i.e. that", "`a. B`", "*so*", "(see Fig. 2)", "vs. Them"]


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(sorted(BLOCKS)), st.sampled_from(FILLERS), st.sampled_from(".!?")), max_size=8)
)
def test_a_skimmer_sees_all_that_is_prominent_in_order_and_nothing_else(blocks):
    lesson = "\n\n".join(
        f"## seen{n}a\n\n"
        + BLOCKS[kind].format(first=f"Take {filler} seen{n}b{stop}", rest=f"Hidden {filler} **seen{n}c** hidden.")
        + "\n\n```\nhidden\n```"
        for n, (kind, filler, stop) in enumerate(blocks)
    )
    skim = skim_copy(lesson)
    assert "hidden" not in skim.lower()
    seen = [word.strip("*.!?") for word in skim.split() if "seen" in word]
    assert seen == [f"seen{n}{part}" for n in range(len(blocks)) for part in "abc"]


@seeded
@given(st.text('ab .!?*_`#|-1\n>[]()\\\t"', max_size=60))
def test_any_text_gives_a_skim_copy_that_adds_no_letter(lesson):
    skim = skim_copy(lesson).replace("Table: ", "")
    assert all(skim.count(letter) <= lesson.count(letter) for letter in "ab")


@seeded
@given(
    st.text("ab1 .)*_`#|-+=~>[](!<&;\\", min_size=1, max_size=20).map(lambda text: " ".join(text.split())).filter(bool)
)
def test_escaped_text_stays_text(text):
    tokens = PARSER.parse(escape(text))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(child.type, child.content) for child in tokens[1].children] == [("text", text)]


def test_the_title_is_the_first_line_of_text():
    assert title_of("# Using *git* `add`\n\nText.") == "Using git add"
    assert title_of("No heading. Just text.") == "No heading."
