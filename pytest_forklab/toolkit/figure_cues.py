"""The words around a number that say what it is, in English and Danish. They are matched in lower case.

A pattern made by `_ending` is looked for just before the number. Most others are matched just after it.
"""

import re


def _words(text: str) -> str:
    """A pattern for any of these whole words. In a word, `~` stands for a space."""
    return rf"(?<![^\W\d])(?:{'|'.join(text.split()).replace('~', ' ')})(?!\w)"


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:{pattern}) ?$")


_ROUGHLY = _words(
    r"about around roughly approximately nearly almost some close~to just~under just~over "
    r"ca\.? cirka omkring knap godt næsten rundt~regnet omtrent lige~under lige~over"
)
ABOUT = rf"(?:{_ROUGHLY}|{_words('just only kun blot')})"
ROUNDED = _ending(rf"(?:{_ROUGHLY}|[~≈])(?: ?[-+−]?\d+ ?(?:[-–]|to|til))?")
BOUND = _ending(_words("than end over under below above within inden~for"))
CURRENCY = rf"[$€£¥]|{_words('kr kroner dkk usd eur gbp sek nok dollars? euros? pounds?')}\.?"
POINTS = re.compile(
    r"(?: (?!of\b|af\b)[a-zæøå]+){0,4} (?:per|pr\.?|in|of|af|for)(?: every| hver| a)? (?:hundrede?|100)\b"
    r"|(?: of an?| af et)?[ -]?(?:(?:percentage|per ?cent|procent|pct\.?|%)[ -]?)?"
    r"(?:points?|pointene|pointe?s|(?<=%-)enheder|procentenheder|pts?|ppts?|p\.?p|(?<=%)p)(?!\w)(?:(?<=p\.p)\.)?"
)
PERCENT = re.compile(r" ?(?:%|(?:percent|per cent|procent|pct)\b)")
NOT_POINTS = re.compile(
    rf"[^\W\d]| (?:(?:extra|additional|fewer|ekstra|flere|færre)\b|more (?!than\b)\w+s\b)|[ -]?(?:{CURRENCY}|×|"
    + _words(
        "k m bn mio mia mill?ion\\w* milliard\\w* billions? thousand tusind\\w* t?kr mkr [mkt]dkk [mk]eur [mk]usd "
        "times gange fold x bps basis fte calls meetings stars møder opkald kald stjerner årsværk gang arbejdsdage "
        "seconds? minutes? hours? days? weeks? months? quarters? years? sekund\\w* minut\\w* timer?s? dage?s? uger?s? "
        "måned(?:er)?s? kvartal(?:er)?s? års? deals reps people words handler aftaler sælgere personer ord out~of ud~af"
    )
    + ")"
)
_OTHER_QUANTITY = _words(
    "p[-~]?values? p[-~]?værdi(?:en)? standard~error standard~deviation standardfejl(?:en)? margin~of~error "
    "usikkerhed(?:en)? correlation korrelation (?:a|of|the|average)~score noise støj "
    "rating rated karakter(?:en)? nps factor faktor ratio plus~or~minus plus/minus give~or~take"
)
LABELLED = _ending(
    rf"(?!kroner|dollar|euro|pound)(?:{CURRENCY})|±|\+/[-−]|[#§]"
    rf"|{_words('p n r t z d sd se alpha α r2 r²')} ?[=<>≤≥≈]"
    rf"|{_OTHER_QUANTITY}(?: ?[=:<>]| {_words('of is was på er var')})?(?: {ABOUT})?"
)
NUMBERED = _ending(
    _words(
        r"see se jf\.? paragraph "
        "section table figure~no version release step page week chapter appendix item clause slide "
        "afsnit tabel trin uge kapitel bilag punkt udgave"
    )
)
DATED = _ending(_words(r"dated since until den d\. pr\. siden indtil"))
JOINED = re.compile(rf" ?(?:[-–—/]|{_words('to til and og or eller')}) ?")
EFFECT = _words(
    r"effects? gains? lifts? uplifts? advantage edge lead gap difference improvement increase readings? results? "
    r"estimates? figures? higher better ahead \w*effekt\w* gevinst\w* løft\w* forspring\w* fordel(?:en)? forskel\w* "
    r"forbedring\w* stigning\w* læsning\w* resultat\w* tal(?:let)? højere bedre foran"
)
LINE = _words(
    r"line bar threshold target hurdle requirement needed required \w*grænsen? kravet målet tærsklen linjen barren"
)
PLAIN_NEXT = re.compile(
    rf" ?(?:$|[^\w ]|\d)| {EFFECT}| "
    + _words(
        r"a an and are as at against but by for from if in is on once or over per so than that the to under using "
        r"whereas unless besides "
        r"versus vs was when where which while with without across after before instead rather otherwise either both "
        r"only because overall instead too again samlet above below more clears? \w+ed \w+ing "
        "afhængigt alt efter eller ellers er fordi fra hvis hvor i kun "
        "med men mere mod målt når og pr på så som til uden ved vægtet"
    )
)
PRODUCT_NAME = re.compile(r"[a-zæøå] [A-Z][a-z]+ $")  # As in "our Playbook 2.0".
# After a number with no unit, a plural names what is counted, as in "6.9 visits". A verb only looks like one.
PLURAL = {"en": re.compile(r" [a-z]{2,}[^\Wsu]s\b"), "da": re.compile(r" [a-zæøå]{3,}er\b")}
VERB_NEXT = re.compile(
    " "
    + _words(
        "becomes comes counts depends does drops falls fails gives goes holds includes excludes looks means misses "
        "passes rests says seems shrinks sits stands stays turns uses assumes reflects remains lies beats exceeds "
        "suggests vanishes disappears bliver bygger falder forsvinder forudsætter gælder holder hviler klarer kommer "
        "ligger skrumper svarer viser"
    )
    + r"| \w+ (?:the|it|that|this|nothing|det|den|\w{3,}e[nt])\b"
)
ONE_FIGURE = _ending(_words("the that this my our headline de den mine") + r"|[.!?] ")
SET_AGAINST_A_COUNT = _ending(
    rf"\d (?!{POINTS.pattern}|times)(?:[a-z]{{2,}}[^\Wsu]s|[a-zæøå]{{2,}}er|dage)(?: \w+){{0,3}},? \(?"
    + _words(r"versus vs\.? against mod compared~with compared~to up~from down~from")
)
# A per cent sign stands for points where its sentence is about an effect, and nothing else is named as its subject.
ABOUT_AN_EFFECT = re.compile(
    rf"{EFFECT}|{LINE}|\||"
    + _words("gives? giver adds? worth method metoden get får it~is it~falls it~drops")
    + f"|{_words('deals~only all~deals new~deals handler')}"
)
RATE_OF = _ending(
    _words(
        r"\w*rates? \w*raten? revenue omsætning\w* churn discounts? rabat\w* margins? "
        r"growth vækst\w* prices? pris\w* share andel\w*"
    )
    + rf"(?: {_words('of is was at rose fell grew by to på er var steg faldt med til')}){{0,2}}(?: {ABOUT})?"
)
MOVED_BY = _ending(_words("by up rose improved gained increased grew med op steg"))
RAISED = re.compile(
    _words(r"win~rates? vinderraten? rais\w+ lift\w+ improv\w+ increas\w+ løft\w+ hæve\w+ øge\w+ forbedre\w+")
)
FALL_BEFORE = _ending(
    _words(
        "f[ae]lls? fallen drops? dropped declines? declined decreases? decreased loss loses? lost down lowers "
        "lowered reduces? reduced reduction trails? fald falder faldt faldet tab taber tabte ned nedgang tilbagegang"
    )
    + rf"(?: {_words('by of med på')})?(?: {ABOUT})?"
)
FALL_AFTER = re.compile(
    " ?" + _words("lower worse less(?!~the) behind drop fall decline decrease loss lavere dårligere mindre")
)
# These say that a figure may be below zero without saying that it is.
SOMETHING_FELL = re.compile(
    _words(
        r"dips? dipped slips? slipped negative\w* behind below under worse lower less lags? trails? "
        r"fall\w* fell drop\w* declin\w+ decreas\w+ loss minus negativ\w* bagud bag fald\w* dårligere lavere tilbage\w*"
    )
)
DISTANCE = re.compile(
    rf" ?{_words('short shy apart to~spare of~headroom of~margin cushion for~lidt')}"
    rf"| ?{_words('below under above over from fra past beyond clear~of [a-zæøå]+~than [a-zæøå]+~end')}"
    rf" (?:(?:the |our |your |vores |at nå )?(?:\d[\d.,]*(?:[ -]\w+\b){{0,2}} )?{LINE}"
    rf"|what we|(?:the|de) \d+\b(?![.,]\d))"
    rf"| {_words('off')}"
)
DISTANCE_BEFORE = _ending(
    rf"(?:(?:{LINE}|{_words('miss(?:es|ed)?(?:~it)? clears?(?:~it)? short differs? swings? afviger svinger')})"
    rf" {_words('by med')}|{_words('[a-z]{3,}ing')}(?: (?!it |method )[\w-]+){{0,3}} adds"
    rf"|{_words('between mellem')} (?:the |de )?(?:two |to )?"
    rf"{_words('readings figures læsninger tal')} {_words('is of er på')}"
    rf"|{_words('margin~of shortfall~of swing~of spread~of margin~på spænd~på udsving~på mangler')}"
    rf"|{_words('moves? shifts? changes? flytter ændrer')} (?:the )?{_words('it answer result effect estimate figure')}"
    rf" by|{_words('flytter ændrer')} {_words('svaret resultatet effekten tallet')}(?: med)?)(?: {ABOUT})?"
)
INTERVAL = re.compile(_words("ci confidence~interval konfidensinterval(?:let)?") + r"[^|)\]]{0,25}$")
OWN_CHANGE = re.compile(_words("their~own group['’]s~own deres~egen gruppens~egen") + r"[^,:;|(]*$")
_REST = _words(
    r"others? controls? rest non-pilots? everyone~else colleagues peers øvriges? andres? resten kontrol\w* kolleger\w*"
)
REST_CHANGED = _ending(
    rf"(?:^(?:- )?|[,:(] ?|{_words('while whereas and but mens og men')} )(?:the |de )?{_REST}"
    rf"(?:(?: group)?:?|(?: [\w'’-]+){{0,3}} {_words('rose improved gained grew up steg voksede frem')}"
    rf"(?: {_words('by med')})?)(?: {ABOUT})?"
)
# A table's heading that names one group or period, and does not compare it with another.
GROUP = re.compile(rf"{_REST}|{_words('pilot(?:s|en|gruppen?|sælgere?|sælgerne)? baseline')}|^(?:q[1-4]|before|før)$")
COMPARED = re.compile(
    rf"{EFFECT}|\s[-−–]\s|−|"
    + _words(r"vs versus minus less net over against than mod end deals? handler opened created during since incl\w*")
)
FROM_THE_LINE = re.compile(
    rf"{_words('vs versus to from above over below under til fra mod')}.{{0,16}}{LINE}"
    rf"|{_words('margin headroom distance afstand swing udsving')}"
)
HEAD_START = _ending(_words("head~start~of started began startede begyndte") + rf"(?: {ABOUT})?")
IS_THE_LINE = _ending(rf"{LINE}(?: {_words('of is was were to på er var til')}){{1,2}}")
LINE_NEXT = re.compile(rf" {LINE}")
# What else a business measures in small numbers.
OTHER_MEASURE = re.compile(
    _words(
        r"meetings calls visits touches touchpoints demos emails cycle satisfaction scores? ratings? nps csat coverage "
        r"discounts? churn tenure headcount deal~size roi payback margin~of~error standard~error uncertainty "
        r"\w*møder opkald besøg salgstid\w* salgscykl\w* \w*tilfredshed\w* \w*score[n]? dækning\w* rabat\w* "
        r"anciennitet\w* usikkerhed\w*"
    )
)
OTHER_UNIT = re.compile(
    r"^(?:n|p|se)$|(?:\(|\bin |\bi |^)" + _words("m mio [mk]dkk dkk~?m millions? days weeks months dage uger måneder")
)
REMARKS = re.compile(rf" ?(?::|{_words('about to~note to~make worth of stand om')})")  # As in "two points to note".
CLAUSE_END = re.compile(r"[,;] |[—|]")
SENTENCE_END = re.compile(r"(?<!\bpr|\bca|\bvs)\. |[!?;] |\n")
DRESSING = re.compile(r"[*_`]+")
SPACES = re.compile(r"[^\S\n]+")
