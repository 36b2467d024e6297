"""Whose credentials a call is sent with: the environment's, or those of the app's own client."""

from dataclasses import dataclass, field

from ..errors import ForklabError
from ..providers.headers import KEY_HEADERS, Headers, is_dummy, key_in


class NoCredentials(ForklabError):
    """The environment has no credentials for a provider."""


@dataclass(frozen=True)
class Account:
    """What the environment, or the client from the user's hook, sends with every call to one provider.

    `key` is the environment's plain key. `has_credentials` also counts other kinds, such as federation.
    """

    headers: Headers = field(default_factory=dict, repr=False)
    key: str | None = field(default=None, repr=False)
    has_credentials: bool = False
    is_at_maker: bool = False
    is_hooks: bool = False
    is_at_another_server: bool = False

    def additions(self, sent: Headers) -> dict[str, str]:
        """What is to be sent of a client's headers. If a key is among them, the call goes without this account's."""
        if self.is_at_another_server:
            return {}
        added = {name: value for name, value in sent.items() if self.headers.get(name) != value}
        keys = {name: value for name, value in sent.items() if name in KEY_HEADERS}
        ours = {name for name, value in keys.items() if name not in added or self._stands_for_ours(key_in(value))}
        added = {name: value for name, value in added.items() if name not in ours}
        if self.key and added.keys() & KEY_HEADERS:  # One header is for a gateway, and the other for the provider.
            added |= {name: f"Bearer {self.key}" if name == "authorization" else self.key for name in ours}
        return added

    def _stands_for_ours(self, key: str) -> bool:
        if self.is_hooks or key in ("", self.key):
            return True
        return self.has_credentials and is_dummy(key, for_maker=self.is_at_maker)
