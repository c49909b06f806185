"""Several providers, and keys of our own."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from proxy.settings.secret import Key, Secret
from proxy.settings.section import Section, Url, Words

ADMIN = "admin"
_MIN_KEY_LENGTH = 12


def _name_of_up_to(length: int) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or len(name) > length:
            raise ValueError(f"a name takes 1 to {length} ASCII letters, digits, dots, hyphens and underscores")
        return name.lower()

    return AfterValidator(check)


# Shorter than the hash that stands for any other tenant, so the two never meet.
Name = Annotated[str, _name_of_up_to(31)]
HeaderName = Annotated[str, _name_of_up_to(100)]


class ProviderSettings(Section):
    """A further upstream. A model goes to the first provider whose patterns match it, else to `upstream`."""

    url: Url
    """Its base URL."""
    models: Annotated[Words, Field(min_length=1)] = ("*",)
    """Patterns of the model names that it serves, such as "claude-*"."""
    name: Name | None = None
    """What the X-Context-Provider header and messages call it. By default, its host and port."""
    key: Key | None = None
    """The key that contextfold sends to it: the key itself, { env = "NAME" } or { file = "PATH" }."""
    caller_keys: Words = ()
    """Patterns of the callers' own keys that are meant for it, such as "sk-or-*". They go to no other provider."""
    headers: dict[HeaderName, Secret] = Field(default_factory=dict)
    """Headers to send with every request. Each value is written like `key`."""

    @model_validator(mode="after")
    def _has_one_source_of_keys(self) -> Self:
        if self.key and self.caller_keys:
            raise ValueError("give it either key or caller_keys, not both")
        return self


class AccessSettings(Section):
    """Who may call. Each key is the key itself, { env = "NAME" } or { file = "PATH" }."""

    keys: dict[Name, Key] = Field(default_factory=dict)
    """Client keys by name. With any, every call needs one, and its name is the tenant."""
    admin_key: Key | None = None
    """Reads and deletes every tenant's data, and opens the dashboard beyond loopback."""
    upstream_key: Key | None = None
    """The key that contextfold sends to `upstream`. Without it, each caller's own key is passed on."""
    openwebui_secret: Secret | None = None
    """Open WebUI's FORWARD_USER_INFO_HEADER_JWT_SECRET. With it, only a signed header names a user."""
    unsigned_clients: Words = ()
    """Names of the client keys that may still name a user in a plain header when openwebui_secret is set."""

    @field_validator("keys", mode="before")
    @classmethod
    def _names_differ(cls, keys: object) -> object:
        if isinstance(keys, dict) and len({str(name).lower() for name in keys}) < len(keys):
            raise ValueError("two names differ only in case")
        return keys

    @property
    def names_by_key(self) -> dict[str, str]:
        named = self.keys | ({ADMIN: self.admin_key} if self.admin_key else {})
        return {key.get_secret_value(): name for name, key in named.items()}

    @model_validator(mode="after")
    def _keys_are_sound(self) -> Self:
        if ADMIN in self.keys:
            raise ValueError(f"keys.{ADMIN} is reserved: set admin_key, or choose another name")
        if len(self.names_by_key) < len(self.keys) + bool(self.admin_key):
            raise ValueError("two of keys and admin_key are the same")
        for key, name in self.names_by_key.items():
            if len(key) < _MIN_KEY_LENGTH:
                raise ValueError(f"the key of {name} has under {_MIN_KEY_LENGTH} characters, so it can be guessed")
        if unknown := [name for name in self.unsigned_clients if name.lower() not in self.keys]:
            raise ValueError(f"unsigned_clients has {unknown[0]}, which is not a name in keys")
        return self
