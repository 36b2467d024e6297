"""Workload identity federation: GitHub's token endpoint, and the API's exchange, which takes each token once."""

from aiohttp import web

from .wire import new_id, parse, respond

GITHUB_PATH = "/github/token"
_REQUEST_TOKEN = "stand-in-actions-request-token"
_RULE = "fdrl_01standin"
_ORGANIZATION = "00000000-0000-4000-8000-000000000000"


class Federation:
    def __init__(self) -> None:
        self.audiences: list[str | None] = []
        self.access_tokens: set[str] = set()
        self.expires_in = 600
        self.outages = 0
        """How many of the next exchanges are answered with a 503."""
        self._unused: set[str] = set()

    def routes(self) -> list[web.RouteDef]:
        return [web.get(GITHUB_PATH, self._identify), web.post("/v1/oauth/token", self._exchange)]

    def environment(self, url: str) -> dict[str, str]:
        """What a GitHub job with `id-token: write` has. As there, the address already carries a query."""
        return {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}{GITHUB_PATH}?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": _REQUEST_TOKEN,
            "ANTHROPIC_FEDERATION_RULE_ID": _RULE,
            "ANTHROPIC_ORGANIZATION_ID": _ORGANIZATION,
        }

    async def _identify(self, request: web.Request) -> web.Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if (scheme.lower(), token) != ("bearer", _REQUEST_TOKEN):
            return respond({"message": "Unauthorized"}, 401)
        if "api-version" not in request.query:
            return respond({"message": "No api-version was supplied"}, 400)
        self.audiences.append(request.query.get("audience"))
        identity = new_id("jwt")
        self._unused.add(identity)
        return respond({"count": 1, "value": identity})

    async def _exchange(self, request: web.Request) -> web.Response:
        body = parse(await request.read())
        if self.outages:
            self.outages -= 1
            return respond({"error": "temporarily_unavailable"}, 503)
        grant = body.get("grant_type"), body.get("federation_rule_id"), body.get("organization_id")
        if (
            grant != ("urn:ietf:params:oauth:grant-type:jwt-bearer", _RULE, _ORGANIZATION)
            or "oidc-federation" not in request.headers.get("anthropic-beta", "")
            or body.get("assertion") not in self._unused
        ):
            return respond({"error": "invalid_grant", "error_description": "Authentication failed"}, 401)
        self._unused.remove(body["assertion"])
        access = new_id("sk-ant-oat01-stand-in")
        self.access_tokens.add(access)
        return respond({"access_token": access, "token_type": "Bearer", "expires_in": self.expires_in})
