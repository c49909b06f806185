"""Who is calling: the tenant, the user within it, and the conversation."""

import hashlib
import hmac
from dataclasses import dataclass, replace

from proxy.access.clients import TEMPORARY
from proxy.access.credentials import CLIENT_KEY_HEADER, PLACEHOLDERS, bare, gateway_keys, header_keys, query_key
from proxy.access.exposure import is_forwarded, is_loopback
from proxy.access.users import SINGLE_USER, Users
from proxy.conversation.history import Conversation, is_typed
from proxy.errors import ProxyError
from proxy.http import Connection
from proxy.settings.schema import Settings
from proxy.settings.team import ADMIN
from proxy.store.database import Database
from proxy.wire.body import Json

__all__ = ["SINGLE_USER", "Caller", "Identities"]

_CHAT_HEADERS = (b"x-context-conversation", b"x-openwebui-chat-id", b"session-id", b"x-opencode-session-id")


@dataclass(frozen=True)
class Caller:
    tenant: str  # a client key's name, else a hash
    user: str | None
    owner: str  # the two together
    is_admin: bool = False  # may read and change every tenant's data
    may_remember: bool = True  # has shown whatever credential memories need here
    has_client_key: bool = False  # the operator knows this caller, whatever a provider says


class Identities:
    """Keys are hashed with a salt that never leaves the database."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._users = Users(settings)
        self._on_loopback = is_loopback(settings.host)
        self._needs_key = bool(settings.access.keys)
        # By digest, so that the time of a look-up says nothing about a key.
        self._names = {_digest(key): name for key, name in settings.access.names_by_key.items()}
        self._salt = database.secret("salt")
        self.admin_token = database.secret("dashboard").hex()  # opens the dashboard on loopback

    def named(self, tenant: str, user: str | None) -> Caller:
        return Caller(tenant, user, self._hash("owner", tenant, user or ""))

    def tenant_of(self, key: str | None) -> str:
        """The tenant of whoever calls with this key, or with none."""
        return self._names.get(_digest(key or "")) or self._hash("tenant", *filter(None, [key]))

    def client_name(self, connection: Connection) -> str | None:
        """The name of the client key shown. Raises a 401 if one is needed and there is none."""
        if not self._names:
            return None
        shown = [bare(connection.headers.get(CLIENT_KEY_HEADER, b"")), *header_keys(connection.headers.items())]
        name = next(filter(None, (self._names.get(_digest(key)) for key in shown)), None)
        if name is None and self._needs_key:
            raise _unauthorised(
                "This contextfold takes only its own client keys (access.keys). Use yours as the API key."
            )
        return name

    def caller(self, connection: Connection, body: Json | None = None) -> Caller:
        """The caller of a provider's API. Raises a 401 for a missing client key or a badly signed user."""
        name, is_known = self.client_name(connection), True
        if (tenant := name) is None:
            keys = {
                *header_keys(connection.headers.items()),
                *gateway_keys(connection.headers.items()),
                *filter(None, map(query_key, connection.query.split("&"))),
            }
            tenant = self._hash("tenant", *sorted(keys))
            is_known = self.is_local(connection) or not PLACEHOLDERS.issuperset(map(str.lower, keys))
        user = self._users.of(connection, tenant, body)
        owner = self._hash("owner", tenant, user or "")
        return Caller(tenant, user, owner, name == ADMIN, is_known, bool(name))

    def viewer(self, connection: Connection) -> Caller:
        """The caller of one of our own endpoints. Raises a 401 if it may not read them.

        The admin acts as the tenant in `X-Context-Tenant`, if there is one.
        """
        if self._is_admin(connection):
            tenant = connection.header(b"x-context-tenant").lower() or ADMIN
            admin = self.named(tenant, self._users.of(connection, ADMIN, None))
            return replace(admin, is_admin=True, has_client_key=True)
        caller = self.caller(connection)
        if not caller.may_remember:
            raise _unauthorised("Beyond loopback, memories and usage need an API key that is not a placeholder.")
        return caller

    def check_metrics(self, connection: Connection) -> None:
        """Raises a 401 unless the caller may read figures that cover all tenants. Any client key may."""
        if not (self._is_admin(connection) or self.is_local(connection) or self.client_name(connection)):
            raise _unauthorised("Beyond loopback, /metrics needs access.admin_key or one of access.keys.")

    def is_local(self, connection: Connection) -> bool:
        return self._on_loopback and not is_forwarded(connection)

    def conversation(self, connection: Connection, caller: Caller, history: Conversation) -> str:
        """The client's own id for the chat if it sends one, else one made from its first message."""
        given = next(filter(None, map(connection.header, _CHAT_HEADERS)), "")
        opening = next((item.fingerprint.hex() for item in history.items if is_typed(item)), "")
        # Open WebUI's temporary chats in one tab share an id, and each must expire by itself.
        if given.startswith(TEMPORARY):
            given += opening
        return "conv_" + self._hash("conversation", caller.owner, given or opening)[:24]

    def _is_admin(self, connection: Connection) -> bool:
        shown = [bare(connection.headers.get(name, b"")) for name in (b"authorization", CLIENT_KEY_HEADER)]
        has_token = self.is_local(connection) and hmac.compare_digest(shown[0].encode(), self.admin_token.encode())
        return has_token or any(self._names.get(_digest(key)) == ADMIN for key in shown)

    def _hash(self, *parts: str) -> str:
        return hashlib.blake2b(ascii(parts).encode(), digest_size=16, key=self._salt).hexdigest()


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _unauthorised(message: str) -> ProxyError:
    return ProxyError(401, "invalid_api_key", message)
