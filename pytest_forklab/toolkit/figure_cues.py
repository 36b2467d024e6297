"""The words around a number that say what it is, in English and Danish. They are matched in lower case.

A pattern made by `_ending` is looked for just before the number. Most others are matched just after it.
"""

import re


def _words(text: str) -> str:
    """A pattern for any of these whole words. In a word, `~` stands for a space."""
    return rf"(?<![^\W\d])(?:{'|'.join(text.split()).replace('~', ' ')})(?!\w)"


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:{pattern}) ?$")


SPELT = {
    word: value
    for names in ("zero one two three four five six seven eight nine ten", "nul ét to tre fire fem seks syv otte ni ti")
    for value, word in enumerate(names.split())
}
NUMBER = re.compile(
    rf"[0-9]+(?:[.,][0-9]+)*|(?<![\w.])\.[0-9]+|\b(?:{'|'.join(SPELT)})(?= (?:percentage|points|procentpoint))",
    re.IGNORECASE | re.ASCII,
)
ABOUT = _words(r"about around roughly approximately nearly almost just only ca\.? cirka omkring kun blot knap godt")
CURRENCY = rf"[$€£¥]|{_words('kr kroner dkk usd eur gbp sek nok dollars? euros? pounds?')}\.?"
POINTS = re.compile(
    r"[ -]?(?:(?:percentage|percent|procent|pct\.?|%)[ -]?)?"
    r"(?:points?|pointene|(?<=%-)enheder|pts?|ppts?|p\.?p)(?!\w)\.?"
)
PERCENT = re.compile(r" ?(?:%|(?:percent|per cent|procent|pct)\b)")
NOT_POINTS = re.compile(
    rf"[^\W\d]|[ -]?(?:{CURRENCY}|×|"
    + _words(
        "k m bn mio mia mill?ion\\w* milliard\\w* billions? thousand tusind\\w* t?kr mkr times gange fold x bps basis "
        "seconds? minutes? hours? days? weeks? months? quarters? years? sekund\\w* minut\\w* timer? dage? uger? "
        "måned(?:er)? kvartal(?:er)? år deals reps people words handler aftaler sælgere personer ord out~of ud~af"
    )
    + ")"
)
LABELLED = _ending(
    rf"{CURRENCY}|±|\+/[-−]|[#§]"
    rf"|{_words('p n r t z d sd se alpha α r2 r²')} ?[=<>≤≥≈]"
    rf"|{_words('p[-~]?values? p[-~]?værdi(?:en)? standard~error standard~deviation correlation korrelation')}"
    rf"(?: ?[=:<>]| {_words('of is was på er var')})?(?: {ABOUT})?"
)
NUMBERED = _ending(_words("section table version step option page week chapter afsnit tabel trin uge kapitel"))
DATED = _ending(_words(r"on dated since until den d\. pr\. per siden indtil"))
JOINED = re.compile(rf" ?(?:[-–—/]|{_words('to til and og or eller')}) ?")
PLAIN_NEXT = re.compile(
    r" ?(?:$|[^\w ]|\d)| "
    + _words(
        "a an and are as at against but by for from if in is of on once or over per so than that the to under using "
        "versus vs was when where which while with without across after before counting depending instead rather "
        "otherwise either both only because that which ellers kun fordi hvor "
        "above below clears? af afhængigt alt efter eller er for fra hvis i med men mod når og på så som til uden ved"
    )
)
FALL_BEFORE = _ending(
    _words(
        "f[ae]lls? fallen drops? dropped declines? declined decreases? decreased loss loses? lost down lower lowers "
        "lowered reduces? reduced reduction trails? fald falder faldt faldet tab taber tabte ned nedgang tilbagegang"
    )
    + rf"(?: {_words('by of med på')})?(?: {ABOUT})?"
)
FALL_AFTER = re.compile(
    " ?" + _words("lower worse less behind drop fall decline decrease loss lavere dårligere mindre")
)
DISTANCE = re.compile(
    rf" ?{_words('short apart')}| ?{_words('below under above over from fra [a-zæøå]+~than [a-zæøå]+~end')}"
    + " (?:the |our )?"
    + _words("line bar threshold target needed required grænsen kravet tærsklen linjen")
)
INTERVAL = re.compile(_words("ci confidence~interval konfidensinterval(?:let)?") + r"[^|)\]]{0,25}$")
NEGATED = _ending(
    rf"(?:{_words('not no never neither nor cannot ikke ingen aldrig hverken')}|n['’]t)"
    rf"(?: {_words('a an the be been by of to as reach show give find see get gain gains rise improve increase lift')}"
    rf"| {_words('effect even really en et på med op nå give vise være effekt gevinst stigning engang')}){{0,4}}"
)
OWN = re.compile(_words("own egen eget egne"))
GROUP_MOVED = _ending(
    _words(r"\w*groups? \w*gruppen?s? reps \w*sælgere?(?:nes?)? team control rest others resten øvrige andre")
    + r"[^,:;|()]{0,30} "
    + _words("rose rises? improved gained grew climbed went~up fell dropped steg stiger faldt falder gik~frem")
    + rf"(?: {_words('by med')})?(?: {ABOUT})?"
)
THE_REST = _ending(rf"(?:,|{_words('and og')}) {_words('the~others the~rest de~øvrige resten')}(?: by| med)?")
COMPARED = re.compile(_words("more than relative compared against versus vs beyond net mere end forhold sammenlignet"))
RATE = r"(\d{1,3}(?:[.,]\d{1,3})?)"
FROM_TO = re.compile(rf"\b(?:from|fra) {RATE} ?(?:%|percent|procent|pct\.?)?(?: i?n? ?q\d)? (?:to|til) {RATE}")
SENTENCE_END = re.compile(r"[.!?;] |\n")
MINUS = "-−–‐‑‒﹣－÷"  # Danes also write ÷ for minus.
SIGN = re.compile(rf"(?:[{MINUS}+]|[+−][^\S\n]|\b(?:minus|negative|negativ|plus)[^\S\n])$", re.IGNORECASE)
DRESSING = re.compile(r"[*_`]+")
SPACES = re.compile(r"[^\S\n]+")
