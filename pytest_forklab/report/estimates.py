"""A claim about an estimate in words: each side's figure, the gap, how sure it is and what was needed."""

from itertools import combinations

from ..records.call import Json
from .numbers import as_text, counted, decimals_apart, decimals_for, fixed, listed, percent

NEEDED = {">": "more than", ">=": "at least", "<": "less than", "<=": "at most"}
NEGATED = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class EstimateWords:
    """The words for one judged hypothesis of `facts.json`. All its figures are rounded alike, and only here."""

    def __init__(self, entry: Json) -> None:
        self._entry, self._estimate, self._comparison = entry, entry["estimate"], entry["comparison"]
        self._sides: list[Json] = entry.get("sides") or []
        self._terms: list[Json] = self._sides or self._estimate["spec"]["terms"]
        self._wins = entry.get("wins")
        self._is_share = bool(self._wins) or all(term["statistic"] == "rate" for term in self._terms)
        self._is_gap = len(self._terms) > 1 and not self._wins
        self._bars: list[float] = self._comparison["bar"] if self._is_range else [self._comparison["bar"]]
        self._factor = 100 if self._is_share else 1
        self._decimals = self._enough_decimals()

    def result(self) -> list[str]:
        """What came out, and how sure that is."""
        return [sentence for sentence in (self._figures(), self._wins_sentence(), self._certainty()) if sentence]

    def scope(self) -> list[str]:
        """Which runs each side kept, and what a checked judge got wrong."""
        found = []
        for side, name in zip(self._sides, self._names(), strict=True):
            if kept := side.get("kept"):
                where = _where(side, ("where",))
                found.append(
                    f"Of {counted(kept['of'], 'run')}{where and ' '}{where}, it counts the {kept['kept']:,} "
                    f"{_where(side, ('having',))}."
                )
            if (checked := side.get("checked")) and checked["labels"]:
                found.append(_checked(side, checked, name))
        if sum(bool(side.get("kept")) for side in self._sides) > 1:
            found.append("A side that drops its hard runs looks better than it is.")
        return list(dict.fromkeys(found))

    def picture(self) -> Json:
        """The labels of the page's two pictures. A side's `term` is its place in `estimate.spec.terms`."""
        value, low, high = (self._estimate[key] for key in ("value", "low", "high"))
        ends = "no bounds" if low is None or high is None else f"could be {self._range(low, high)}"
        measures = dict.fromkeys(_measure(side) for side in self._sides)
        sides = [
            {
                "term": number,
                "name": (name if len(measures) == 1 else f"{_measure(side)} {name}").removeprefix("where ")
                or "all runs",
                "value": side["value"],
                "share": side["statistic"] == "rate",
                "label": "no result" if side["value"] is None else f"{self._side_figure(side)} ({_count(side)})",
            }
            for number, (side, name) in enumerate(zip(self._sides, self._names(), strict=True))
        ]
        statistic = self._terms[0]["statistic"].replace("rate", "share of runs").replace("wins", "mean")
        return {
            "sides": sides,
            "sides_title": capital(f"{listed(list(measures))}: {statistic}"),
            "interval_title": capital(f"{self._formula}, against what the claim needed"),
            "found": f"{'no result' if value is None else self._amount(value)} ({ends})",
            "needed": f"needed: {self._needed()} (hatched)",
        }

    @property
    def _is_range(self) -> bool:
        return bool(self._comparison["op"] == "within")

    @property
    def _quantity(self) -> str:
        """What the claim compares with its bar, as it is called once it has been spelt out."""
        return "the difference" if self._is_gap and self._formula != "the gap" else self._formula

    @property
    def _formula(self) -> str:
        if self._wins:
            return "the share won"
        scales = [term.get("scale") or 1 for term in self._terms]
        if scales == [1, 1] and [term["sign"] for term in self._terms] == [1, -1]:
            return "the gap"
        names = [f"the {ordinal}" for ordinal in ORDINALS] if self._is_gap else [f"the {self._terms[0]['statistic']}"]
        if len(self._terms) > len(names):
            return "the combined figure"
        parts = (
            f"{'plus' if term['sign'] > 0 else 'minus'} {'' if scale == 1 else f'{scale:g} times '}{name}"
            for term, scale, name in zip(self._terms, scales, names, strict=False)
        )
        return " ".join(parts).removeprefix("plus ")

    def _enough_decimals(self) -> int:
        """So many that no figure looks like the bar, another side or an end of the scale unless it is that."""
        value, low, high = (self._estimate[key] for key in ("value", "low", "high"))
        figures = [side["value"] for side in self._sides if self._is_like_estimate(side)]
        pairs = [(number, bar) for number in (value, low, high) for bar in self._bars]
        pairs += [(low, high), *combinations(figures, 2)]
        if self._is_share:
            pairs += [(share, end) for share in figures + [value] * (not self._is_gap) for end in (0, 1)]
            pairs += [(low, 1), (high, 0)] * (not self._is_gap)
        size = max((abs(number) for number in (*figures, value, low, high) if number is not None), default=0)
        known = [(a * self._factor, b * self._factor) for a, b in pairs if a is not None and b is not None]
        return decimals_apart(known, 0 if self._is_share else decimals_for(size))

    def _is_like_estimate(self, side: Json) -> bool:
        return bool(side["statistic"] == "rate") == self._is_share

    def _amount(self, number: float, *, bar: bool = False, unit: bool = True) -> str:
        text = fixed(number * self._factor, self._decimals + 4 * bar)
        if not self._is_share:
            return text
        if not self._is_gap:
            return f"{text}%"
        return f"{text} {'point' if text.lstrip('-') == '1' else 'points'}" if unit else text

    def _range(self, low: float, high: float, *, bar: bool = False) -> str:
        return f"{self._amount(low, bar=bar, unit=False)} to {self._amount(high, bar=bar)}"

    def _side_figure(self, side: Json) -> str:
        value, is_rate = side["value"], side["statistic"] == "rate"
        if not self._is_like_estimate(side):
            others = [(value, other["value"]) for other in self._sides if other["value"] is not None]
            return percent(value) if is_rate else fixed(value, decimals_apart(others, decimals_for(value)))
        return fixed(value * self._factor, self._decimals) + ("%" if is_rate else "")

    def _names(self) -> list[str]:
        """Each side by what sets it apart from the others."""
        return [_where(_without_shared(side, self._sides), _PARTS) for side in self._sides]

    def _figures(self) -> str:
        value = self._estimate["value"]
        if not self._sides:
            return "" if value is None else capital(f"{self._quantity} was {self._amount(value)}.")
        clauses: list[str] = []
        for number, (side, name) in enumerate(zip(self._sides, self._names(), strict=True)):
            before = self._sides[number - 1] if number else {}
            same = all(before.get(key) == side.get(key) for key in ("measure", "statistic", "all_of", "any_of"))
            clauses.append(self._clause(side, name, short=same and before["value"] is not None))
        shared = _where(_shared(self._sides), ("where", "having")) if len(self._sides) > 1 else ""
        sentence = f"{shared}{shared and ', '}{listed(clauses)}"
        if self._is_gap and value is not None:
            gap = self._quantity == "the gap"
            sentence += f": a gap of {self._amount(value)}" if gap else f": {self._formula} is {self._amount(value)}"
        return capital(f"{sentence}.")

    def _clause(self, side: Json, name: str, *, short: bool) -> str:
        measure, where = _measure(side), f" {name}" if name else ""
        if side["value"] is None:
            if side["scored"] and side.get("checked"):
                return f"the rate of {measure}{where} is unknown until the judge's yeses and noes both have labels"
            return f"no run{where} has a result for {measure}"
        figure = self._side_figure(side)
        if side["statistic"] != "rate":
            verb = "had a median of" if side["statistic"] == "median" else "averaged"
            text = figure if short else f"{measure} {verb} {figure}"
        elif repeats := side.get("all_of") or side.get("any_of"):
            how = f"{'all' if side.get('all_of') else 'at least one of'} {counted(repeats, 'try', 'tries')}"
            text = f"for {figure}" if short else f"{measure} in {how} for {figure} of cases"
        else:
            text = f"in {figure}" if short else f"{measure} in {figure} of runs"
        return f"{text}{where} ({_count(side)})"

    def _wins_sentence(self) -> str:
        if not self._wins or self._estimate["value"] is None:
            return ""
        wins, ties, losses = (self._wins[key] for key in ("wins", "ties", "losses"))
        return (
            f"The first was higher in {wins:,} of {counted(wins + ties + losses, 'case')}, equal in {ties:,} "
            f"and lower in {losses:,}: it won {self._amount(self._estimate['value'])}, a tie counting half."
        )

    def _needed(self) -> str:
        op, negated = self._comparison["op"], self._comparison["negated"]
        if self._is_range:
            return f"{'anything but ' * negated}{self._range(*self._bars, bar=True)}"
        return f"{NEEDED[NEGATED[op] if negated else op]} {self._amount(self._bars[0], bar=True)}"

    def _certainty(self) -> str:
        low, high = self._estimate["low"], self._estimate["high"]
        confidence = f"{'about ' * self._estimate['approximate']}{percent(1 - self._entry['alpha'], 1)} confidence"
        decided = self._entry["verdict"] != "inconclusive"
        if decided and low is not None and low >= self._bars[-1]:
            found = f"With {confidence} {self._quantity} is at least {self._amount(low)}"
        elif decided and high is not None and high <= self._bars[0]:
            found = f"With {confidence} {self._quantity} is at most {self._amount(high)}"
        elif low is None or high is None:
            found = f"These runs put no bounds on {self._quantity}"
        else:
            verb = "lies from" if decided else "could be anywhere from"
            risk = f"{'about ' * self._estimate['approximate']}{percent(self._entry['alpha'], 1)}"
            risks = f"the risk is {risk} that it is lower, and {risk} that it is higher"
            found = capital(f"{self._quantity} {verb} {self._range(low, high)} ({risks})")
        return f"{found}; the claim needed {self._needed()}."


_PARTS = ("baseline", "experiment", "where", "having")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def words(name: str) -> str:
    """A factor's, measure's or test's name as words."""
    return name.replace("_", " ")


def _measure(side: Json) -> str:
    return {"cost_usd": "cost in USD"}.get(side["measure"]) or words(side["measure"])


def _count(side: Json) -> str:
    plain = side.get("hits") is not None and not any(side.get(key) for key in ("checked", "all_of", "any_of"))
    text = f"{side['hits']:,} of {side['scored']:,}" if plain else counted(side["scored"], "run")
    return text + (", corrected" if side.get("checked") else "")


def _shared(sides: list[Json]) -> Json:
    """The conditions that every side has."""
    return {
        part: {name: value for name, value in sides[0][part].items() if all(s[part].get(name) == value for s in sides)}
        for part in ("where", "having")
    }


def _without_shared(side: Json, sides: list[Json]) -> Json:
    """A side's selection, less what all of several sides have in common."""
    shared = _shared(sides) if len(sides) > 1 else {"where": {}, "having": {}}
    own: Json = {part: {k: v for k, v in side[part].items() if k not in shared[part]} for part in shared}
    if any(other.get("baseline") for other in sides):
        own["baseline"] = "in the baseline" if side.get("baseline") else "in this study"
    if any(other["experiment"] != side["experiment"] for other in sides):
        own["experiment"] = f"in {words(side['experiment'])}"
    return own


def _where(selection: Json, parts: tuple[str, ...]) -> str:
    """Some parts of a selection as words, such as "in the baseline where tone is pushy"."""
    places = [selection[part] for part in ("baseline", "experiment") if part in parts and part in selection]
    conditions = [
        f"{words(name)} is {listed([as_text(one) for one in (value if isinstance(value, list) else [value])], 'or', 4)}"
        for part in ("where", "having")
        if part in parts
        for name, value in selection[part].items()
    ]
    return " ".join([*places, *([f"where {listed(conditions)}"] if conditions else [])])


def _checked(side: Json, checked: Json, name: str) -> str:
    judged = "" if checked["judged"] is None else f" The judge alone said {percent(checked['judged'])}."
    return (
        f"The rate of {_measure(side)}{name and ' '}{name} is corrected by {counted(checked['labels'], 'label')} from "
        f"{listed(checked['by'])}, of which the judge agreed with {percent(checked['agreement'])}: "
        f"{checked['true_yes']:,} right yes, {checked['false_yes']:,} wrong yes, {checked['true_no']:,} right no and "
        f"{checked['false_no']:,} wrong no.{judged}"
    )
