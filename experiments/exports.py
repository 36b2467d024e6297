"""Reads the export that `--deals` names, as a CRM saves it. No row is left out without being counted."""

import csv
import hashlib
import json
import re
import shlex
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import pytest

from pytest_forklab import ForklabError, TableError, read_table

from . import crm, currencies
from .options import HOW_TO_READ

Row = TypeVar("Row", bound=crm.Exported)

VERSION = "v2"  # Part of each study's name. Other prompts or judges make another study.
_UNKNOWN = "deals of unknown status"
_LEFT_OUT = {"total": "totals and subtotals", "footer": "lines of the footer", "where": "rows not chosen by --where"}


class Unusable(ForklabError):
    """Deals that a study cannot run on. `faults` is all that was found wrong with them."""

    def __init__(self, name: str, faults: Sequence[str]) -> None:
        super().__init__(f"{name} cannot be used as it is:" + "".join(f"\n  - {fault}" for fault in faults))
        self.faults = list(faults)


@dataclass
class Export:
    """How a file was read. A study adds what it must run without to `notes`, and what stops it to `faults`."""

    name: str
    deals: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    currency: str | None = None
    rates: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    row_numbers: dict[str, int | None] = field(default_factory=dict)
    """By the deal's id."""

    def sentences(self) -> list[str]:
        left_out = "; ".join(f"{reason}: {count:,}" for reason, count in self.left_out.items())
        rates = "".join(f", with one {name} as {rate:g}" for name, rate in self.rates.items())
        return [
            f"{self.name}: {self.deals:,} deals were read." + (f" Left out were {left_out}." if left_out else ""),
            f"Amounts are in {self.currency}{rates}." if self.currency else "The export names no currency.",
            *self.notes,
        ]

    def __str__(self) -> str:
        return "\n".join(self.sentences()).translate(dict.fromkeys([*range(10), *range(11, 32), 127], "?"))

    def to_json(self) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in ("name", "deals", "columns", "left_out", "currency", "rates")}
        return kept | {"sentences": self.sentences()}


@dataclass
class Rows(Generic[Row]):
    """The rows that were kept, with ids and with amounts in one currency. `statuses` has one entry for each."""

    rows: list[Row]
    statuses: list[str | None]
    export: Export


def read_export(
    config: pytest.Config, row: type[Row], *, closed: bool, labels: Iterable[tuple[str, str]] = ()
) -> Rows[Row]:
    """The closed deals, or else the open ones. `labels` are further pairs of a status and the user's label for it."""
    option, export = config.option, Export(config.option.deals.name)
    own = _own_labels(
        [*((status, label) for status in ("won", "lost", "open") for label in getattr(option, status)), *labels]
    )
    statuses: list[str | None] = []
    unknown: Counter[str] = Counter()

    def leave_out(cells: dict[str, str]) -> str | None:
        status = crm.status_of(cells, own)
        if status is None and closed:
            unknown[cells.get("stage") or cells.get("status") or cells.get("won", "")] += 1
            return _UNKNOWN
        if status == "deleted" or (status in ("open", None)) == closed:
            return f"{status} deals"
        statuses.append(status)
        return None

    how = {name: getattr(option, name) for name in ("encoding", "decimal", "date_order", "sheet", "skip_rows")}
    how |= {"columns": option.column, "where": _filters(option.where), "currencies": {"amount": "currency_in_amount"}}
    try:
        with warnings.catch_warnings(action="ignore"):  # The study itself says which columns it ran without.
            table = read_table(option.deals, row, skip_totals=True, leave_out=leave_out, **how)
    except TableError as error:
        raise Unusable(
            export.name, [*(fault.text(_flag) for fault in error.faults), *_status_faults(unknown)]
        ) from None
    export.deals, export.columns = len(table), table.columns
    export.left_out = {_LEFT_OUT.get(reason, reason): len(numbers) for reason, numbers in table.left_out.items()}
    export.faults += _status_faults(unknown, table.left_out.get(_UNKNOWN, ()))
    if not table and not unknown:
        export.faults.append(f"It has no {'won or lost' if closed else 'open'} deal. {export.sentences()[0]}")
    if not table:
        raise Unusable(export.name, export.faults)
    if "deal_id" not in table.columns:
        export.notes.append("It has no ids, so deals go by their row, and one that is listed twice counts twice.")
        for deal in table:
            deal.deal_id = f"R{table.number_of(deal)}"
    elif blank := [str(table.number_of(deal)) for deal in table if not deal.deal_id]:
        export.faults.append(f"The deal's id is blank in row {some(blank, str)}. Fill it in.")
    if repeated := [name for name, count in Counter(deal.deal_id for deal in table).items() if name and count > 1]:
        export.faults.append(f"Duplicate deal ids: {some(repeated)}. Export one row a deal.")
    export.row_numbers = {deal.deal_id: table.number_of(deal) for deal in table}
    try:
        _convert(table, export, option.currency, dict(option.rate))
    except ForklabError as error:
        export.faults.append(f"{error}{_converted_column(table.headers, export)} {export.sentences()[0]}")
    return Rows(table, statuses, export)


def settings(config: pytest.Config) -> dict[str, Any]:
    """The shared options, as they are registered."""
    return {name: config.getoption(name) for name in ("language", *HOW_TO_READ)}


def study_suffix(given: Mapping[str, Any], own: str | None) -> str:
    """`own` names a case that is not the study's own. Its settings make other prompts, and so another study."""
    digest = hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:6]
    parts = [VERSION, given["language"]] if given["language"] != "en" else [VERSION]
    return "-".join(parts + ([re.sub(r"\W+", "_", own)[:40], digest] if own else []))


def some(values: Iterable[str], spell: Any = repr, most: int = 10) -> str:
    distinct = list(dict.fromkeys(values))
    return ", ".join(map(spell, distinct[:most])) + (f" and {len(distinct) - most:,} more" if distinct[most:] else "")


def _own_labels(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    own: dict[str, str] = {}
    for status, label in pairs:
        if (other := own.setdefault(crm.fold(label), status)) != status and status != "closed":
            raise ForklabError(f"The label {label!r} is given to both --{other} and --{status}.")
    return own


def _filters(given: Iterable[str]) -> dict[str, list[str]]:
    filters: dict[str, list[str]] = {}
    for text in given:
        name, equals, labels = text.partition("=")
        if not (name.strip() and equals):
            raise ForklabError(f"--where takes COLUMN=A,B, such as --where='Pipeline=New business', not {text!r}.")
        filters.setdefault(name.strip(), []).extend(next(csv.reader([labels], skipinitialspace=True)) or [""])
    return filters


def _status_faults(unknown: Counter[str], rows: Sequence[int] = ()) -> list[str]:
    first = f" The first is in row {rows[0]}." if rows else ""
    if set(unknown) == {""}:
        advice = "Fill it in, or name the column with --column='won=Your header'."
        return [f"Nothing says whether {unknown.total():,} of the deals were won or lost.{first} {advice}"]
    advice = "Name each with --won=LABEL, --lost=LABEL or --open=LABEL."
    return (
        [f"It is not known whether these mean won, lost or open: {some(unknown)}.{first} {advice}"] if unknown else []
    )


def _convert(rows: Sequence[crm.Exported], export: Export, wanted: str | None, rates: Mapping[str, float]) -> None:
    header = export.columns.get("amount", "")
    in_header = next(iter(re.findall(r"[(\[] *([A-Z]{3}|[€£$]) *[)\]]", header)), "")
    # Beside amounts that the CRM has converted, the usual currency column still names the original currency.
    converted = crm.is_converted(header) and not crm.is_converted(export.columns.get("currency", ""))

    def currency(row: crm.Exported) -> str:
        written = currencies.code(row.currency_in_amount or in_header)
        if converted or (written and written not in currencies.SHARED_SIGNS):
            return written
        return currencies.code(row.currency) or written

    priced = [(row, currency(row)) for row in rows if row.amount]
    found = [name for name, _ in Counter(name for _, name in priced).most_common()]
    export.currency, export.rates = currencies.conversion(found, wanted, rates)
    only = next((name for name in found if name), "")
    for row, name in priced if export.rates else ():
        row.amount = round((row.amount or 0) * export.rates.get(name or only, 1), 2)


def _converted_column(headers: Iterable[str], export: Export) -> str:
    """Advice to use the amounts that the CRM has converted, if the file has them."""
    for header in headers:
        amounts = any(word in crm.fold(header) for word in ("amount", "value")) and not header.endswith(") Currency")
        if amounts and crm.is_converted(header) and header != export.columns.get("amount"):
            return f" Or use the amounts that your CRM has converted, with {_flag('columns', {'amount': header})}."
    return ""


def _flag(option: str, value: Any) -> str | None:
    """The flag that sets a keyword of `read_table`."""
    if option == "columns":
        return " ".join(f"--column={shlex.quote(f'{name}={header}')}" for name, header in value.items())
    text = ",".join(map(str, value)) if option == "skip_rows" else value
    return None if option == "values" else f"--{option.replace('_', '-')}={shlex.quote(text)}"
