"""The usual headers and labels of HubSpot, Salesforce and Pipedrive. Add your own CRM's here."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from pydantic import AliasChoices, BaseModel, Field

# The first header that a file has is used. Pipedrive's may start with "Deal - ".
HEADERS = {
    "deal_id": ["deal_id", "Record ID", "Opportunity ID", "ID"],
    "amount": ["amount", "Value"],
    "currency": ["currency", "Currency of Value", "Amount Currency", "Opportunity Currency", "CurrencyIsoCode"],
    "status": ["status"],
    "stage": ["stage", "StageName"],
    "won": ["won", "Is Closed Won", "IsWon"],
    "is_lost": ["Is closed lost"],
    "is_closed": ["Is Deal Closed?", "IsClosed", "Closed"],
    "rep": ["rep", "Opportunity Owner", "Owner", "Owner Name", "OwnerId"],
    "created": ["created", "Create Date", "Created Date", "Deal created"],
    "closed": ["Deal closed on", "Close Date", "closed"],
    "won_on": ["Won time"],
    "lost_on": ["Lost time"],
    "date_moves": ["date_moves", "Push Count"],
    "company": [
        "company",
        "Associated Company",
        "Account Name",
        "Organization",
        "Opportunity Name",
        "Deal Name",
        "Title",
    ],
    "close_date": ["Expected close date", "close_date"],
    "last_activity": ["last_activity", "Last Activity Date"],
    "next_meeting": ["next_meeting", "Next Activity Date"],
}
STATUSES = {
    "won": ["won", "closed won", "vundet", "lukket vundet"],
    "lost": ["lost", "closed lost", "tabt", "lukket tabt"],
    "open": ["open", "åben"],
    "deleted": ["deleted", "slettet"],
}
# The default pipelines, in the forecast study's five stages.
STAGES = {
    "discovery": ["Appointment Scheduled", "Prospecting", "Lead In", "Qualify", "Qualified", "Contact Made"],
    "qualification": [
        *("Qualified To Buy", "Presentation Scheduled", "Needs Analysis", "Value Proposition", "Id. Decision Makers"),
        *("Perception Analysis", "Meet & Present", "Demo Scheduled", "Prospect Qualified", "Needs Defined"),
    ],
    "proposal": ["Proposal/Price Quote", "Proposal/Quote", "Propose", "Proposal Made"],
    "negotiation": ["Decision Maker Bought-In", "Negotiation/Review", "Negotiate", "Negotiations Started"],
    "contract": ["Contract Sent"],
}


@lru_cache(maxsize=4096)
def fold(label: str) -> str:
    """A label without its case, spacing and punctuation."""
    return "".join(filter(str.isalnum, normalize("NFKC", label).casefold())) or label


STAGE_OF = {fold(label): stage for stage, labels in STAGES.items() for label in (stage, *labels)}
_STATUS_OF = {fold(label): status for status, labels in STATUSES.items() for label in labels}
_FLAGS = {
    fold(word): True for word in ("true", "t", "yes", "y", "1", "1.0", "x", "✓", "ja", "j", "sand", "sandt", "wahr")
}
_FLAGS |= {fold(word): False for word in ("false", "f", "no", "n", "0", "0.0", "nej", "nein", "falsk", "falsch")}


def column(name: str, *default: Any, **limits: Any) -> Any:
    """A pydantic field that is found under any of its usual headers. Without `default`, the file must have it."""
    headers = [spelt for header in HEADERS[name] for spelt in (header, f"Deal - {header}")]
    return Field(*default, validation_alias=AliasChoices(*headers), **limits)


class Exported(BaseModel):
    """What both studies read of an export's row."""

    deal_id: str = column("deal_id", "")
    amount: float | None = column("amount", None, ge=0, le=1e15)
    currency: str = column("currency", "")
    currency_in_amount: str = ""
    status: str = column("status", "")
    stage: str = column("stage", "")
    won: str = column("won", "")
    is_lost: str = column("is_lost", "")
    is_closed: str = column("is_closed", "")


def is_converted(header: str) -> bool:
    """Whether a column holds amounts that the CRM has put into the company's currency."""
    return any(words in fold(header) for words in ("converted", "companycurrency", "homecurrency"))


def status_of(row: Mapping[str, str], own_labels: Mapping[str, str]) -> str | None:
    """Whether a row's deal is won, lost, open or deleted. None if its labels do not say."""
    labels = [fold(row[name]) for name in ("won", "status", "stage") if name in row]
    for known in (own_labels, _STATUS_OF):
        if status := next((known[label] for label in labels if label in known), None):
            return status
    won, lost, closed = (_FLAGS.get(fold(row.get(name, ""))) for name in ("won", "is_lost", "is_closed"))
    if won or lost:
        return "won" if won else "lost"
    if closed:
        return "lost" if won is False else None
    # "Not won" is also true of an open deal, so it means lost only where no other column could say more.
    if closed is False or lost is False or any(label in STAGE_OF for label in labels):
        return "open"
    return "lost" if won is False and not row.get("stage") else None
