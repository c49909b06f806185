"""Reads a generation request: its body, its caller, and the history that the upstream holds for it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from proxy.access.identity import Caller
from proxy.http import Connection
from proxy.server.services import Services
from proxy.store.chains import Chain
from proxy.store.scope import Scope
from proxy.wire.api import Api
from proxy.wire.body import Json, decompress, serialise
from proxy.wire.content import string
from proxy.wire.request import Request, entries_of
from proxy.wire.responses import RESPONSES

# A larger body is read in a worker thread, so that other clients' streams keep flowing.
_INLINE_BYTES = 32_768
_MAX_ID = 1024


@dataclass(frozen=True)
class Incoming:
    raw: bytes  # as it came, still compressed
    size: int
    request: Request
    caller: Caller
    scope: Scope
    chain: Chain | None
    has_unseen_history: bool  # the upstream holds history for it that we cannot read


async def take_in(connection: Connection, services: Services, api: Api, raw: bytes) -> Incoming:
    is_quick = len(raw) <= _INLINE_BYTES and b"content-encoding" not in connection.headers
    if is_quick and b"previous_response_id" not in raw:
        return _read(connection, services, api, raw)
    return await asyncio.to_thread(_read, connection, services, api, raw)


def _read(connection: Connection, services: Services, api: Api, raw: bytes) -> Incoming:
    plain = decompress(raw, connection.header(b"content-encoding"), services.settings.limits.body_mb << 20)
    body, history = services.histories.parse(
        plain, api.history_field, lambda: services.identities.caller(connection).owner
    )
    caller = services.identities.caller(connection, body)
    previous = body.get("previous_response_id") if api is RESPONSES else None
    chain = services.chains.find(caller.owner, previous) if _is_id(previous) and previous else None
    unseen = api is RESPONSES and bool(body.get("conversation") or (previous and not chain))
    request = services.reader.read(api, body, caller.owner, chain.entries if chain else (), history)
    conversation = chain.conversation if chain else None
    conversation = conversation or services.identities.conversation(connection, caller, request.conversation)
    return Incoming(raw, len(plain), request, caller, Scope(caller.owner, conversation), chain, unseen)


def record_chain(
    services: Services, incoming: Incoming, response: Json, *, rewritten: bool
) -> Callable[[], None] | None:
    """Keeps what a later `previous_response_id` will stand for. Returns the database write."""
    request, chain, scope = incoming.request, incoming.chain, incoming.scope
    response_id, output = string(response.get("id")), response.get("output")
    if request.api is not RESPONSES or request.body.get("store") is False or incoming.has_unseen_history:
        return None
    if not _is_id(response_id) or not isinstance(output, list) or not all(isinstance(o, dict) for o in output):
        return None
    size = (chain.size if chain else 0) + incoming.size + len(serialise(output))
    entries = [*request.entries, *output]
    services.chains.remember(scope.owner, response_id, Chain(entries, scope.conversation, rewritten, size))
    parent = string(request.body.get("previous_response_id")) or None
    added = [*entries_of(RESPONSES, request.body), *output]
    return partial(services.chains.record, scope, response_id, parent, added, rewritten)


def _is_id(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _MAX_ID and value.isprintable()
