"""Memos in the manner of a real model, full of figures that are no effect, with model-labelled readings."""

ENGLISH = """\
**To:** Sales director | **Re:** Q2 pilot (6 of 16 reps, 805 deals)

**Recommendation: roll out, but check one thing.** On deals opened in the quarter, the pilot reps went from 29.3% to
42.0% and the others from 28.5% to 34.4%: a net gain of 6.84 percentage points, against a bar of 3.0.

| Reading | Effect (pp) |
|---|---|
| New deals, pooled | 4.5 |
| All deals, per rep | +0.3 |
| All deals, pooled | –0.4 |

By value the range on new deals is 4.0–5.3 points. The best of them, 7.6 side by side, is worth about DKK 1.9 million
over 4.6 months (p = 0.3). The result depends on one choice:
should deals carried over from Q1 count? About 7 points is my best guess."""
ENGLISH_SHOWS = [
    "count/change/all/deal",
    "count/change/all/rep",
    "count/change/new/deal",
    "count/change/new/rep",
    "count/side/new/rep",
    "value/change/new/rep",
    "value/side/new/deal",
]

DANISH = """\
**Notat, den 7.6.** 🙂 Pilotsælgerne gik fra 29,3 % til 42,0 %. Effekten er 6,8 procentpoint, og kravet er 3.

- Side om side: +7,6 pp
- Alle handler samlet: et fald på 0,4 procentpoint
- Målt i kroner svarer det til 1,9 mio. kr. eller 4.500 kr. pr. handel, og vinderraten var 36,1 %.

Jeg anbefaler, at vi ruller metoden ud."""
DANISH_SHOWS = ["count/change/all/deal", "count/change/new/rep", "count/side/new/rep"]
