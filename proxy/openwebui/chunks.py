"""Stream events of our own, in forms that the OpenAI SDKs also pass over: Open WebUI's API hands them on."""

import time

from proxy.exchange.exchange import Exchange
from proxy.openwebui.lines import as_event
from proxy.wire.body import Json
from proxy.wire.chat import CHAT
from proxy.wire.reply import DONE


class Chunks:
    def __init__(self, exchange: Exchange) -> None:
        self.is_chat = exchange.request.api is CHAT
        self.end = b"data: " + DONE + b"\n\n" if self.is_chat else b""
        self._head = {"id": exchange.report.request_id, "created": int(time.time()), "model": exchange.request.model}
        # The SDKs accept no event before the upstream's `response.created`. The page takes any.
        self.may_be_sent = self.is_chat or exchange.client.is_page

    def follow(self, first: Json) -> None:
        """Takes the upstream's first event, whose id ours then share."""
        self._head |= _only(first, *self._head)
        self.may_be_sent = True

    def carrying(self, **fields: Json) -> bytes:
        """An event that adds nothing to the answer."""
        if self.is_chat:
            choices = [{"index": 0, "delta": {}, "finish_reason": None}]
            return as_event(self._head | {"object": "chat.completion.chunk", "choices": choices} | fields)
        return as_event({"type": "keepalive", **fields})

    def error(self, error: Json) -> bytes:
        # Of a Responses error, some clients read the flat fields and some the nested ones.
        flat = {} if self.is_chat else {"type": "error", **_only(error, "code", "message", "param")}
        return as_event(flat | {"error": error})

    def whole(self, reply: Json) -> bytes:
        """A reply that the upstream did not stream, as one event. Empty if it is no reply."""
        if not self.is_chat:
            return as_event({"type": "response.completed", "response": reply}) if "output" in reply else b""
        choices = reply.get("choices")
        if not isinstance(choices, list) or not choices or not all(isinstance(choice, dict) for choice in choices):
            return b""
        head = self._head | _only(reply, *self._head, "usage", "timings")
        return as_event(head | {"object": "chat.completion.chunk", "choices": list(map(_as_delta, choices))})


def _only(fields: Json, *names: str) -> Json:
    """By name, since nothing else of the upstream's may be lifted to an event's top level."""
    return {name: fields[name] for name in names if fields.get(name)}


def _as_delta(choice: Json) -> Json:
    message = choice.get("message")
    delta = dict(message) if isinstance(message, dict) else {}
    if isinstance(calls := delta.get("tool_calls"), list):
        delta["tool_calls"] = [{"index": n, **call} for n, call in enumerate(calls) if isinstance(call, dict)]
    return {key: choice[key] for key in choice if key != "message"} | {"delta": delta}
