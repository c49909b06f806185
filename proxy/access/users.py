"""Which of a tenant's users a request speaks for."""

from proxy.errors import ProxyError, bad_request
from proxy.http import Connection
from proxy.settings.schema import Settings
from proxy.settings.team import ADMIN
from proxy.wire.body import Json
from proxy.wire.content import string

SINGLE_USER = "me"
_PLAIN_HEADERS = (b"x-context-user", b"x-openwebui-user-id")
_CLOCK_SKEW_SECONDS = 60
_MAX_NAME = 256


class Users:
    def __init__(self, settings: Settings) -> None:
        self._settings, secret = settings, settings.access.openwebui_secret
        self._secret = secret.get_secret_value() if secret else None
        self._unsigned = {ADMIN, *map(str.lower, settings.access.unsigned_clients)}

    def of(self, connection: Connection, tenant: str, body: Json | None) -> str | None:
        if self._settings.single_user:
            return SINGLE_USER
        name = self._named(connection, tenant, body or {})
        if len(name) > _MAX_NAME or not name.isprintable():
            raise bad_request(f"A user's name must be at most {_MAX_NAME} printable characters.")
        return name or None

    def _named(self, connection: Connection, tenant: str, body: Json) -> str:
        plain = next(filter(None, map(connection.headers.get, _PLAIN_HEADERS)), b"")
        token = connection.header(b"x-openwebui-user-jwt")
        if self._secret and tenant not in self._unsigned:
            if plain and not token:
                raise _unverified(
                    "This request names its user in a plain header. Set FORWARD_USER_INFO_HEADER_JWT_SECRET in Open "
                    "WebUI, or list this client's key in contextfold's access.unsigned_clients."
                )
        elif plain:
            return plain.decode("utf-8", "backslashreplace").strip()
        elif not token and self._settings.trust_body_user:
            return string(body.get("user") or body.get("safety_identifier"))
        return self._subject(token) if token else ""

    def _subject(self, token: str) -> str:
        """With no secret it is trusted like a plain header: whoever holds a tenant's key speaks for its users."""
        import jwt

        try:
            if self._secret is None:
                return str(jwt.decode(token, options={"verify_signature": False, "require": ["sub"]})["sub"])
            claims = jwt.decode(
                token,
                jwt.Key.from_secret(self._secret, "HS256"),
                algorithms=["HS256"],
                issuer="open-webui",
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["sub", "exp"]},
            )
        except (jwt.ExpiredSignatureError, jwt.ImmatureSignatureError) as error:
            raise _unverified("X-OpenWebUI-User-Jwt is out of date. Check both machines' clocks.") from error
        except jwt.InvalidSignatureError as error:
            raise _unverified("X-OpenWebUI-User-Jwt was not signed with access.openwebui_secret.") from error
        except (jwt.PyJWTError, RecursionError) as error:
            raise _unverified("X-OpenWebUI-User-Jwt is not one of Open WebUI's tokens.") from error
        return str(claims["sub"])


def _unverified(message: str) -> ProxyError:
    return ProxyError(401, "invalid_user", message)
