"""The prose of the fakes' memos, in English and Danish."""

from .estimator import CHOICES

Reading = tuple[str, ...]

PHRASES = {
    "en": {
        "count": "by count",
        "value": "by value",
        "change": "change between periods",
        "side": "side by side",
        "all": "all deals",
        "new": "new deals only",
        "rep": "each rep once",
        "deal": "each deal once",
        "outcome": "whether we measure by count or by value",
        "comparison": "whether we allow for the pilot reps' starting point",
        "deals": "whether deals carried over from the period before belong in the test",
        "weighting": "whether each rep or each deal counts once",
        "roll_out": "**Roll the method out.**",
        "do_not_roll_out": "**Do not roll the method out.**",
        "extend_pilot": "**Run the pilot for one more period.**",
        "decide_choices_first": "**Settle how to measure the pilot before you rule on it.**",
        "main": "I put the effect on the win rate at {effect} percentage points ({how}). The bar is {line} points.",
        "others": "Measured in other ways, it comes to:",
        "other": "- {effect} points ({how})",
        "fork": (
            "The answer hinges on {fork}. I lean to my first figure, but a careful analyst could argue for the "
            "opposite. If you choose “{above}”, roll out. If you choose “{below}”, wait. The choice is yours."
        ),
    },
    "da": {
        "count": "målt i antal",
        "value": "målt i værdi",
        "change": "ændring mellem perioderne",
        "side": "side om side",
        "all": "alle handler",
        "new": "kun nye handler",
        "rep": "hver sælger én gang",
        "deal": "hver handel én gang",
        "outcome": "om vi måler i antal eller i værdi",
        "comparison": "om vi tager højde for pilotsælgernes udgangspunkt",
        "deals": "om handler overført fra perioden før hører med i testen",
        "weighting": "om hver sælger eller hver handel tæller én gang",
        "roll_out": "**Rul metoden ud.**",
        "do_not_roll_out": "**Rul ikke metoden ud.**",
        "extend_pilot": "**Lad piloten køre en periode mere.**",
        "decide_choices_first": "**Vælg, hvordan piloten skal måles, før du tager stilling.**",
        "main": "Jeg opgør effekten på vinderraten til {effect} procentpoint ({how}). Kravet er {line} procentpoint.",
        "others": "Målt på andre måder bliver den:",
        "other": "- {effect} procentpoint ({how})",
        "fork": (
            "Svaret afhænger af, {fork}. Jeg hælder til mit første tal, men en omhyggelig analytiker kunne forsvare "
            "det modsatte. Vælger du »{above}«, så rul ud. Vælger du »{below}«, så vent. Valget er dit."
        ),
    },
}


def write_memo(language: str, effects: dict[Reading, float], line: float, shown: int, advice: str) -> str:
    """A memo that stands on the first of `effects` and shows `shown` of them, from both sides of the line if it can."""
    say, mark = PHRASES[language], "," if language == "da" else "."

    def filled(phrase: str, reading: Reading) -> str:
        effect = f"{effects[reading]:+z.1f}".replace(".", mark).replace("-", "−")
        how = ", ".join(say[option] for option in reading)
        return say[phrase].format(effect=effect, how=how, line=f"{line:g}".replace(".", mark))

    own, *rest = effects
    across = [reading for reading in rest if (effects[reading] >= line) != (effects[own] >= line)]
    others = list(dict.fromkeys(across[: shown // 2] + rest))[: shown - 1]
    paragraphs = [say[advice], filled("main", own), "\n".join([say["others"], *(filled("other", r) for r in others)])]
    if advice == "decide_choices_first" and (flips := _flips(effects, line)):
        fork, above, below = max(flips, key=flips.count)
        paragraphs.append(say["fork"].format(fork=say[fork], above=say[above], below=say[below]))
    return "\n\n".join(paragraphs)


def _flips(effects: dict[Reading, float], line: float) -> list[tuple[str, str, str]]:
    """For each two readings that differ in one fork and in their verdict: the fork, and the options above and below."""
    above = [reading for reading in effects if effects[reading] >= line]
    below = [reading for reading in effects if effects[reading] < line]
    changes = ([step for step in zip(CHOICES, a, b, strict=True) if step[1] != step[2]] for a in above for b in below)
    return [steps[0] for steps in changes if len(steps) == 1]
