import json

import pytest

from pytest_forklab import ForklabError, Run, exact_quote, pinned_quotes
from tests.docs_examples import blocks

PAGE = "docs/how-to/pinned-quotes.md"
NOTE = "Commit is 3m. Måske kun 2,5 mio. We are behind."


def run(repeat=0, tone="calm", outcome="ok", **measures):
    return Run({"tone": tone}, repeat, outcome, {"note": NOTE, **measures} if outcome == "ok" else {})


def pin(repeat, quote, by):
    return {"cell": {"tone": "calm"}, "repeat": repeat, "measure": "note", "quote": quote, "by": by, "label": "doubt"}


def test_a_rule_a_model_and_a_person_each_flag(tmp_path):
    (path := tmp_path / "quotes.toml").write_text('calm-1 = ["Måske kun 2,5 mio."]', encoding="utf-8-sig")
    runs = [run(0, found=["We are behind."] * 2, judged="Commit is 3m."), run(1, found=[]), run(2, outcome="refused")]
    assert pinned_quotes(runs, "note", label="doubt", rule="found", model="judged", person=path) == [
        pin(0, "We are behind.", "rule"),
        pin(0, "Commit is 3m.", "model"),
        pin(1, "Måske kun 2,5 mio.", "person"),
    ]


def test_nobody_has_flagged_anything_before_the_file_exists(tmp_path):
    assert pinned_quotes([run()], "note", label="doubt", person=tmp_path / "quotes.toml") == []


@pytest.mark.parametrize("quote", ["we are behind.", "We are  behind.", "We are behind!", "", " ", True, [3]])
def test_a_quote_must_be_there_word_for_word(quote):
    with pytest.raises(ForklabError, match="calm-0"):
        pinned_quotes([run(judged=quote)], "note", label="doubt", model="judged")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'calm-0 = "We are ahead."', "flagged by a person, is not in the 'note' of the run calm-0"),
        (b'calm-1 = "We are behind."', "is not in the 'note' of the run calm-1"),
        (b'clam-0 = "We are behind."', "no finished run 'clam-0'. Did you mean 'calm-0'"),
        (b'1-0 = "We are behind."', "several runs are named '1-0'"),
        (b"calm-0: We are behind.", "as UTF-8 TOML"),
        (b'calm-0 = "M\xe5ske"', "as UTF-8 TOML"),
    ],
)
def test_a_fault_in_a_persons_file_is_named(tmp_path, text, message):
    (path := tmp_path / "quotes.toml").write_bytes(text)
    with pytest.raises(ForklabError, match=message):
        pinned_quotes([run(), run(1, outcome="refused"), run(tone=1), run(tone="1")], "note", label="x", person=path)


def test_a_misspelt_measure_or_no_flagger_is_an_error():
    with pytest.raises(ForklabError, match="Did you mean 'found'"):
        pinned_quotes([run(found=[])], "note", label="doubt", rule="fond")
    with pytest.raises(ForklabError, match="give rule=, model= or person="):
        pinned_quotes([run()], "note", label="doubt")


def test_the_pages_example(pytester):
    pytester.makepyfile(test_promises="\n\n".join(blocks(PAGE)))
    assert pytester.runpytest("-m", "fake").ret == 0
    facts = json.loads((pytester.path / "records/promises/fake/facts.json").read_text(encoding="utf-8"))
    assert {(quote["by"], quote["quote"]) for quote in facts["figures"]["quotes"]} == {
        ("rule", "We guarantee a refund by Friday."),
        ("model", "We guarantee a refund by Friday."),
    }


TEXT = "## Plan\n\nWe **won’t** land 10.3m – more\nlikely 2.5m. 先保存然后关闭"


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("we won't land", "We **won’t** land"),
        ('"10.3m - more likely 2.5m"', "10.3m – more\nlikely 2.5m"),
        ("more likely!", "more\nlikely"),
        ("保存", "保存"),
        *[(wrong, None) for wrong in ["We will land", "land 103m", "like", "We ... likely", "", "**", "."]],
    ],
)
def test_a_judges_quote_becomes_the_texts_own_words_or_goes_back(quote, found):
    if found:
        assert exact_quote(quote, TEXT) == found
    else:
        with pytest.raises(ValueError, match="is not in the text"):
            exact_quote(quote, TEXT)
