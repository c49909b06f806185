"""Reads a request body into a conversation, paying for each message only the first time it is seen."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from cachetools import FIFOCache, LRUCache

from proxy.caches import drop
from proxy.conversation.history import Conversation
from proxy.conversation.items import Item
from proxy.errors import ProxyError, bad_request
from proxy.settings.schema import Limits
from proxy.tokens.images import pricing_for
from proxy.tokens.text import tokenizer_for
from proxy.wire.api import Api, content_hash
from proxy.wire.body import Json, check_nesting
from proxy.wire.content import Meter, string
from proxy.wire.resumed import History
from proxy.wire.tools import ToolTokens, measure_tools, shorten_tools

_REPLY_PRIMING = 3
_MAX_MODEL_NAME = 512
# Bytes held for an item and for each of its tokens, with its passages and search terms.
_ITEM_BYTES, _TOKEN_BYTES = 1500, 24


@dataclass(frozen=True)
class Request:
    api: Api
    body: Json
    model: str
    meter: Meter
    entries: Sequence[Json]  # the client's own items, one for each of `conversation.sent`
    conversation: Conversation
    instructions: Item | None
    tools: ToolTokens
    format_tokens: int  # a response schema, and the framing of the reply

    @property
    def reply_limit(self) -> int | None:
        limits = (self.body.get(name) for name in self.api.reply_limit_fields)
        return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)

    @property
    def system_tokens(self) -> int:
        instructions = self.instructions.tokens if self.instructions else 0
        return self.conversation.system_tokens + instructions + self.format_tokens

    @property
    def fixed_tokens(self) -> int:
        return self.system_tokens + self.tools.total

    @property
    def tokens(self) -> int:
        return self.fixed_tokens + self.conversation.tokens()

    def with_reply_limit(self, limit: int) -> Request:
        lowered = {name: limit for name in self.api.reply_limit_fields if self.body.get(name)}
        return replace(self, body=self.body | lowered)


def entries_of(api: Api, body: Json) -> list[Any]:
    entries = body.get(api.history_field)
    if api.history_field == "input" and not isinstance(entries, list):
        if entries is not None and not isinstance(entries, str):
            raise bad_request("input must be a string or a list of items.", "input")
        return [] if entries is None else [{"role": "user", "content": entries}]
    if not isinstance(entries, list):
        raise bad_request(f"{api.history_field} must be a list of messages.", api.history_field)
    return entries


class Reader:
    """Caches are keyed by owner, so that timing tells nobody what another has sent."""

    def __init__(self, limits: Limits, mcp_prefixes: tuple[str, ...], cache_bytes: int) -> None:
        self._limits = limits
        self._meter = lru_cache(1024)(lambda model: Meter(tokenizer_for(model), pricing_for(model), mcp_prefixes))
        # First in, first out: a hit then costs one lookup, and an evicted message is simply read again.
        self._items = FIFOCache[bytes, Item](cache_bytes, lambda item: _ITEM_BYTES + _TOKEN_BYTES * item.tokens)
        self._tools = LRUCache[bytes, ToolTokens](4096)
        self._short_tools = LRUCache[bytes, Any](32)
        self._lock = threading.Lock()

    def read(
        self, api: Api, body: Json, owner: str, earlier: Sequence[Json] = (), history: History | None = None
    ) -> Request:
        """`earlier` is history that the upstream holds for this request. `history` may know its first entries."""
        model = body.get("model") or ""
        if not isinstance(model, str) or len(model) > _MAX_MODEL_NAME:
            raise bad_request(f"model must be a string of at most {_MAX_MODEL_NAME} characters.", "model")
        entries = [*earlier, *entries_of(api, body)]
        if len(entries) > self._limits.messages:
            message = f"The request has over {self._limits.messages} messages, contextfold's limits.messages."
            raise bad_request(message, api.history_field)
        for name, value in body.items():
            if isinstance(value, dict | list) and name not in (api.history_field, "tools"):
                check_nesting(value, self._limits.nesting)
        meter = self._meter(model)
        scope = f"{owner} {api.name} {meter.tokenizer.name} {meter.pricing.name}".encode()
        instructions = [{"role": "system", "content": text}] if (text := string(body.get("instructions"))) else []
        read = history.read if history and not earlier else {}
        before = read.get(scope) or Conversation(())
        conversation = read[scope] = before.extended(self._read_items(api, entries, meter, scope, len(before.sent)))
        return Request(
            api,
            body,
            model,
            meter,
            entries,
            conversation,
            next(iter(self._read_items(api, instructions, meter, scope)), None),
            self._measure(body.get("tools") or body.get("functions"), meter, scope),
            _format_tokens(body, meter),
        )

    def with_shorter_tools(self, request: Request, limit: int, owner: str) -> Request:
        field = "tools" if request.body.get("tools") else "functions"
        key = content_hash((owner, request.model, limit, request.body[field]))
        with self._lock:
            found = self._short_tools.get(key)
        if found is None:
            tools = shorten_tools(request.body[field], limit, request.meter)
            found = tools, measure_tools(tools, request.meter)
            with self._lock:
                self._short_tools[key] = found
        return replace(request, body=request.body | {field: found[0]}, tools=found[1])

    def forget(self, owner: str) -> None:
        with self._lock:
            drop(self._items, lambda key: key.startswith(f"{owner} ".encode()))
            self._short_tools.clear()

    def _read_items(self, api: Api, entries: list[Any], meter: Meter, scope: bytes, start: int = 0) -> list[Item]:
        items = []
        for index, entry in enumerate(entries[start:], start):
            key = scope + content_hash(entry)
            try:
                items.append(self._items[key])
            except KeyError:
                items.append(item := self._read_item(api, entry, index, meter))
                if self._items.getsizeof(item) <= self._items.maxsize:
                    with self._lock:
                        self._items[key] = item
        return items

    def _read_item(self, api: Api, entry: object, index: int, meter: Meter) -> Item:
        try:
            if not isinstance(entry, dict):
                raise bad_request("each entry must be an object")
            check_nesting(entry, self._limits.nesting)
            return api.read_item(entry, meter)
        except ProxyError as error:
            where = f"{api.history_field}[{index}]"
            raise bad_request(f"{where}: {error.message}", where) from error

    def _measure(self, tools: object, meter: Meter, scope: bytes) -> ToolTokens:
        if not tools:
            return ToolTokens()
        key = scope + content_hash(tools)
        with self._lock:
            measured = self._tools.get(key)
        if measured is None:
            check_nesting(tools, self._limits.nesting)
            measured = measure_tools(tools, meter)
            with self._lock:
                self._tools[key] = measured
        return measured


def _format_tokens(body: Json, meter: Meter) -> int:
    text = body.get("text")
    schema = body.get("response_format") or (text.get("format") if isinstance(text, dict) else None)
    return _REPLY_PRIMING + (meter.tokenizer.count(json.dumps(schema, ensure_ascii=False)) if schema else 0)
