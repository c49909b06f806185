"""Histories that the upstream keeps behind `previous_response_id`, recorded as they pass."""

import json
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection, delete, exists, select

from proxy.caches import drop
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.store.tables.folding import chain_items, chain_links
from proxy.store.upserts import upsert
from proxy.wire.api import content_hash
from proxy.wire.body import Json, serialise

_HASH_BYTES = 32
_FEW = 100


@dataclass(frozen=True)
class Chain:
    entries: Sequence[Json]
    conversation: str
    rewritten: bool  # the upstream holds our rewrite of it, so it must be sent as plain input from now on
    size: int
    is_recorded: bool = False


class Chains:
    def __init__(self, database: Database, cache_bytes: int) -> None:
        self._database = database
        self._recent = LRUCache[tuple[str, str], Chain](cache_bytes, lambda chain: min(chain.size, cache_bytes))
        self._lock = threading.Lock()

    def find(self, owner: str, response_id: str) -> Chain | None:
        """None unless every link back to the first is recorded."""
        with self._lock:
            chain = self._recent.get((owner, response_id))
        if chain and chain.is_recorded:
            # It may have expired, or been deleted through another replica.
            query = select(exists().where(chain_links.c.owner == owner, chain_links.c.response_id == response_id))
            if self._database.attempt(lambda connection: connection.scalar(query)) is False:
                return None
        return chain or self._database.attempt(lambda connection: _load(connection, owner, response_id))

    def remember(self, owner: str, response_id: str, chain: Chain) -> None:
        """At once and in memory, since the next request may come before `record` has written it."""
        with self._lock:
            self._recent[owner, response_id] = chain

    def record(
        self, scope: Scope, response_id: str, parent_id: str | None, added: Sequence[Json], rewritten: bool
    ) -> None:
        """Items are stored by content, so a client that resends its whole history adds only what is new."""
        hashes = [content_hash(entry) for entry in added]
        common = {**scope._asdict(), "used": time.time()}
        link = {"response_id": response_id, "parent_id": parent_id, "items": b"".join(hashes), "rewritten": rewritten}

        def write(connection: Connection) -> bool:
            query = select(chain_items.c.hash).filter_by(**scope._asdict())
            held = set(
                connection.scalars(query.where(chain_items.c.hash.in_(hashes)) if len(hashes) <= _FEW else query)
            )
            new = {key: entry for key, entry in zip(hashes, added, strict=True) if key not in held}
            upsert(connection, chain_items, [{**common, "hash": key, "payload": serialise(new[key])} for key in new])
            upsert(connection, chain_links, [common | link])
            return True

        if self._database.attempt(write):
            with self._lock:
                if chain := self._recent.get((scope.owner, response_id)):
                    self._recent[scope.owner, response_id] = replace(chain, is_recorded=True)

    def forget(self, owner: str) -> None:
        with self._lock:
            drop(self._recent, lambda key: key[0] == owner)

    def delete(self, owner: str, response_id: str) -> None:
        """Deletes a response, and the items that no other response of its conversation holds."""
        self.forget(owner)

        def write(connection: Connection) -> None:
            gone = delete(chain_links).filter_by(owner=owner, response_id=response_id).returning(chain_links)
            for link in connection.execute(gone).all():
                scope = {"owner": owner, "conversation": link.conversation}
                others = connection.scalars(select(chain_links.c["items"]).filter_by(**scope))
                for key in set(_hashes(link.items)).difference(*map(_hashes, others)):
                    connection.execute(delete(chain_items).filter_by(**scope, hash=key))

        self._database.attempt(write)


def _hashes(joined: bytes) -> list[bytes]:
    return [joined[start : start + _HASH_BYTES] for start in range(0, len(joined), _HASH_BYTES)]


def _load(connection: Connection, owner: str, response_id: str) -> Chain | None:
    last = connection.execute(select(chain_links).filter_by(owner=owner, response_id=response_id)).first()
    if last is None:
        return None
    scope = {"owner": owner, "conversation": last.conversation}
    links: dict[str, Any] = {row.response_id: row for row in connection.execute(select(chain_links).filter_by(**scope))}
    payloads = {row.hash: row.payload for row in connection.execute(select(chain_items).filter_by(**scope))}
    keys: list[bytes] = []
    wanted: str | None = response_id
    while wanted:
        if (link := links.pop(wanted, None)) is None:
            return None
        keys += reversed(_hashes(link.items))
        wanted = link.parent_id
    if not payloads.keys() >= set(keys):
        return None
    entries = [json.loads(payloads[key]) for key in reversed(keys)]
    return Chain(entries, last.conversation, last.rewritten, sum(len(payloads[key]) for key in keys))
