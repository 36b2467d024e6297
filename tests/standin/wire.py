"""Bodies in and out of HTTP, and the API's errors in their real shapes."""

import json
import random
import re

from aiohttp import web

from .models import Json

# Seeding the global generator in a test must not make two ids alike.
_ids = random.Random()
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD]")
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


def new_id(kind: str) -> str:
    return f"{kind}_01{_ids.getrandbits(88):022x}"


class ApiError(Exception):
    """An error that the API answers with."""

    def __init__(self, message: str, status: int = 400, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    def body(self) -> Json:
        error: Json = {"type": _ERROR_TYPES[self.status], "message": str(self)}
        if self.code:
            error["details"] = {"error_code": self.code}
        return {"type": "error", "error": error, "request_id": new_id("req")}

    def response(self, retry_after_ms: float | None = None) -> web.Response:
        response = respond(self.body(), self.status)
        if self.status >= 429 and not self.code and retry_after_ms is not None:
            response.headers["retry-after-ms"] = str(retry_after_ms)
        return response


FAULTS = {
    "rate_limit": ApiError("This request would exceed the rate limit for your organization.", 429),
    "overloaded": ApiError("Overloaded", 529),
    "server_error": ApiError("Internal server error", 500),
    "bad_key": ApiError("invalid API key", 401),
    "no_credit": ApiError("Your credit balance is too low to access the Anthropic API.", 402),
    "spend_limit": ApiError("You have reached your specified API usage limits. You will regain access next month."),
    "tier_cap": ApiError("Your organization has reached its spend limit.", 429, "enforced_spend_limit_reached"),
}


def no_such_model(name: object) -> ApiError:
    return ApiError(f"model: {name}", 404)


def parse(raw: bytes) -> Json:
    try:
        body = json.loads(raw.decode())
        if _SURROGATE_ESCAPE.search(raw):
            json.dumps(body, ensure_ascii=False).encode()
    except ValueError as error:
        raise ApiError(f"The request body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise ApiError("The request body must be a JSON object")
    return body


def respond(body: Json | str, status: int = 200, content_type: str = "application/json") -> web.Response:
    if isinstance(body, str):
        text, request_id = body, None
    else:
        text, request_id = json.dumps(body), body.get("request_id")
    headers = {"request-id": request_id or new_id("req"), "content-type": content_type}
    return web.Response(body=text.encode(), status=status, headers=headers)


def hang_up(request: web.Request) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()
