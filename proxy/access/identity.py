"""Who is calling: the tenant, the user within it, and the conversation."""

import base64
import hashlib
import hmac
import json
from dataclasses import dataclass, replace

from proxy.conversation.history import Conversation, is_typed
from proxy.errors import bad_request
from proxy.http import Connection
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.wire.body import Json
from proxy.wire.content import string

_KEY_HEADERS = (b"authorization", b"api-key", b"x-api-key", b"x-goog-api-key")
_USER_HEADERS = (b"x-context-user", b"x-openwebui-user-id")
_CHAT_HEADERS = (b"x-context-conversation", b"x-openwebui-chat-id", b"session-id", b"x-opencode-session-id")
SINGLE_USER = "me"


@dataclass(frozen=True)
class Caller:
    tenant: str
    user: str | None
    owner: str  # the two together
    is_admin: bool = False  # may read and change every tenant's data
    may_remember: bool = True  # has shown whatever credential memories need here


class Identities:
    """Keys are hashed with a salt that never leaves the database."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._salt = settings, database.secret("salt")
        self.admin_token = database.secret("dashboard").hex()

    def named(self, tenant: str, user: str | None) -> Caller:
        return Caller(tenant, user, self._hash("owner", tenant, user or ""))

    def tenant_of(self, key: str | None) -> str:
        """The tenant of whoever calls with this key, or with none."""
        return self._hash("tenant", *filter(None, [key]))

    def viewer(self, connection: Connection) -> Caller:
        """The caller of one of our own endpoints. Raises a 401 if it may not read them."""
        shown = _bare(connection.header(b"authorization")).encode()
        return replace(self.caller(connection), is_admin=hmac.compare_digest(shown, self.admin_token.encode()))

    def caller(self, connection: Connection, body: Json | None = None) -> Caller:
        # All of them count: a client may send a constant in one header and its real key in another.
        keys = [key for name in _KEY_HEADERS if (key := _bare(connection.header(name)))]
        query = [pair for pair in connection.query.split("&") if pair.partition("=")[0].lower().endswith("key")]
        tenant = self._hash("tenant", *dict.fromkeys((*keys, *query)))
        return self.named(tenant, self._user(connection, body or {}))

    def conversation(self, connection: Connection, caller: Caller, history: Conversation) -> str:
        """The client's own id for the chat if it sends one, else one made from its first message."""
        given = next(filter(None, map(connection.header, _CHAT_HEADERS)), "")
        opening = next((item.fingerprint.hex() for item in history.items if is_typed(item)), "")
        return "conv_" + self._hash("conversation", caller.owner, given or opening)[:24]

    def _user(self, connection: Connection, body: Json) -> str | None:
        if self._settings.single_user:
            return SINGLE_USER
        if named := next(filter(None, map(connection.header, _USER_HEADERS)), None):
            return named
        if token := connection.header(b"x-openwebui-user-jwt"):
            return _subject(token)
        if self._settings.trust_body_user:
            return string(body.get("user") or body.get("safety_identifier")) or None
        return None

    def _hash(self, *parts: str) -> str:
        return hashlib.blake2b(ascii(parts).encode(), digest_size=16, key=self._salt).hexdigest()


def _bare(credential: str) -> str:
    return credential[6:].strip() if credential.lower().partition(" ")[0] == "bearer" else credential


def _subject(token: str) -> str:
    """Unverified, like the plain header: whoever holds a tenant's key speaks for its users."""
    try:
        return str(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["sub"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise bad_request("X-OpenWebUI-User-Jwt is not a JWT with a subject.") from error
