"""What the rest of the product needs to know about one API format."""

import json
from collections.abc import Iterable
from typing import Protocol

from .neutral import Json

DEFAULT_EFFORT = "medium"


class Wire(Protocol):
    """One format of requests and replies. Its methods take and give raw bodies, unless they say "neutral".

    A request never holds the keys that ask for a stream: a reply is the same record however it travelled.
    """

    name: str
    path: str
    """Where requests go, below the provider's base URL."""

    # Storing

    def split(self, request: Json) -> tuple[Json, list[Json]]:
        """A request's setup, which is all but its history, and the items of its history."""

    def join(self, setup: Json, items: list[Json]) -> Json:
        """The request with this setup and these history items."""

    def turn(self, reply: Json) -> list[Json]:
        """The history items by which a client sends `reply` back. Records refer to them, so they never change."""

    def with_usage(self, reply: Json) -> Json:
        """The reply, with a usage of no tokens if its server reported none."""

    def without_echo(self, reply: Json) -> Json:
        """`reply` as it is kept: without the copy of the request's instructions and tools that an API may add."""

    # Reading

    def view_request(self, request: Json) -> Json:
        """The neutral view of a request: `model`, `messages`, and where given `system`, `tools` and so on."""

    def view_reply(self, reply: Json) -> Json:
        """The neutral view of a reply: `content`, `stop_reason`, `model` and `usage`.

        `usage.input_tokens` leaves out the tokens that were read from a cache or written to it.
        """

    def max_output(self, request: Json) -> int | None:
        """The most tokens that the reply may have, or None if the request states no limit."""

    def fault_in(self, request: Json) -> str | None:
        """Why the API would answer 400, or None. A fake refuses the same, so a mistake shows before it costs money."""

    def unrecordable(self, request: Json) -> str | None:
        """The field that puts `request` out of reach of the records or the cap, and why. None if there is none."""

    def is_reply(self, reply: object) -> bool:
        """Whether a response body is a whole reply."""

    def error_in(self, body: Json) -> Json | None:
        """The `type`, `message` and `status` (or None) of the error in a response body or a stream's event.

        Ask only when there is no whole reply: OpenRouter ends a stream that was cut off, and billed, with an error.
        """

    # Streaming

    def streamed(self, request: Json) -> Json:
        """The body that asks for `request` as a stream, with its usage."""

    def unstreamed(self, body: Json) -> tuple[Json, bool]:
        """The request in a client's body, and whether the client asked for a stream."""

    def assemble(self, events: Iterable[Json]) -> Json | None:
        """The reply that a stream's events add up to, or None if the stream ended early."""

    def spell_out(self, reply: Json, request: Json) -> str:
        """The body of a streamed response that holds `reply`. `request` is the client's body, with its stream keys."""

    # Writing, for the tool loop, the fakes and the capture endpoint

    def effort_for(self, model: str, stated: str | None) -> str | None:
        """The effort to send to `model` in an experiment that states this one, or None to send none."""

    def setup(self, model: str, *, max_tokens: int, effort: str | None, system: str | None, tools: list[Json]) -> Json:
        """The setup of the tool loop's requests. `tools` are neutral definitions."""

    def user_items(self, blocks: list[Json]) -> list[Json]:
        """The history items for neutral blocks from the user: tool results first, then text, images and documents."""

    def resend(self, reply: Json) -> list[Json]:
        """`turn`, without the parts that the API gives but does not take back."""

    def reply_from(self, message: Json, request: Json) -> Json:
        """The reply to `request` whose neutral view is `message`."""

    def error_body(self, kind: str, message: str) -> Json:
        """The body of an error response. `kind` is its type, such as `invalid_request_error`."""


def server_sent(events: Iterable[Json], *, named: bool) -> str:
    """The text of server-sent events. With `named`, each has an `event:` line with its type."""
    return "".join((f"event: {each['type']}\n" if named else "") + f"data: {json.dumps(each)}\n\n" for each in events)
