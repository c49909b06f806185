"""Finds the user whom a command's flags name."""

import getpass
import sys
from argparse import Namespace

from proxy.access.credentials import bare
from proxy.access.identity import SINGLE_USER, Caller, Identities
from proxy.cli.failure import Failure
from proxy.settings.schema import Settings
from proxy.store import memories
from proxy.store.database import Database


class Directory:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self.identities = settings, Identities(settings, database)
        self.holders = database.run(memories.holders)

    def tenant(self, key: str | None, name: str | None) -> str | None:
        """None if neither is given."""
        if key is not None:
            if key == "-":
                key = getpass.getpass("API key: ") if sys.stdin.isatty() else sys.stdin.readline()
            return self.identities.tenant_of(bare(key.strip().encode()))
        if name is None:
            return None
        known = {*self._settings.access.names_by_key.values(), *(holder.tenant for holder in self.holders)}
        if (name := name.strip().lower()) not in known:
            raise Failure(f"there is no tenant {name!r}. Give one of access.keys (with --config), or the key itself.")
        return name

    def named_user(self, arguments: Namespace) -> Caller:
        """What the flags leave out is filled in if only one user with memories fits."""
        tenant = self.tenant(arguments.key, arguments.tenant)
        name = (arguments.user or "").strip() or (SINGLE_USER if self._settings.single_user else None)
        if arguments.user is not None and not arguments.user.strip():
            # An unset variable in a script must not come to mean somebody.
            raise Failure("--user is empty.")
        if name and not name.isprintable():
            raise Failure("a user's name must be printable characters.")
        if tenant and name:
            return self.identities.named(tenant, name)
        fitting = [each for each in self.holders if tenant in (None, each.tenant) and name in (None, each.name)]
        fitting = [each for each in fitting if each.memories] or fitting
        if len(fitting) == 1:
            return self.identities.named(fitting[0].tenant, fitting[0].name)
        if fitting:
            raise Failure("several users fit. Give --user and --tenant as `contextfold memories users` lists them.")
        raise Failure(
            "no such user has memories yet. Give --user (it is me under --single-user), and --key with the API key"
            ' that their client sends (--key "" for none).'
        )
