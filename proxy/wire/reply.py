"""What we learn from a provider's reply, streamed or not."""

import json
import re
from dataclasses import dataclass

from proxy.wire.body import Json
from proxy.wire.events import Framer, data_of, split_events

_OPENING_EVENTS = ("response.created", "response.in_progress", "response.queued", "keepalive")
_FINAL_EVENTS = ("response.completed", "response.incomplete")
_WORTH_READING = re.compile(
    rb'"(?:usage":\s*\{|error":\s*[{"]|error"\s*[,}]|response\.(?:completed|incomplete|failed)")'
)
_DONE = (b"data: [DONE]", b"data:[DONE]")


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int
    cached_tokens: int


@dataclass
class Reply:
    usage: Usage | None = None
    response: Json | None = None  # a finished Responses object
    has_ended: bool = False  # a stream's last event has come
    has_failed: bool = False  # it holds an error, whatever its status

    def read(self, message: Json) -> None:
        """Takes a whole reply, or one event of a stream."""
        self.has_failed |= bool(message.get("error")) or message.get("type") in ("error", "response.failed")
        if message.get("type") in _FINAL_EVENTS:
            self.has_ended = True
            message = self.response = _object(message.get("response"))
        elif message.get("status") in ("completed", "incomplete"):
            self.response = message
        choices = message.get("choices")
        first = _object(choices[0]) if isinstance(choices, list) and choices else {}
        if usage := _object(message.get("usage") or first.get("usage")):
            details = _object(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
            self.usage = Usage(
                _number(usage.get("prompt_tokens") or usage.get("input_tokens")),
                _number(usage.get("completion_tokens") or usage.get("output_tokens")),
                _number(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")),
            )


class StreamReader:
    """Passes a stream's bytes on, parsing only the few events that carry usage."""

    def __init__(self, reply: Reply, *, hides_usage: bool) -> None:
        self._reply, self._hides_usage, self._framer = reply, hides_usage, Framer()
        self.has_output = False

    def feed(self, chunk: bytes) -> bytes:
        block = self._framer.feed(chunk)
        self.has_output = self.has_output or not all(is_opening(data_of(event)) for event in split_events(block))
        self._reply.has_ended |= block[-20:].rstrip().endswith(_DONE)
        if _WORTH_READING.search(block):
            block = b"".join(event for event in split_events(block) if self._read(event))
        return block if self._hides_usage else chunk

    def rest(self) -> bytes:
        return bytes(self._framer.pending) if self._hides_usage else b""

    def _read(self, event: bytes) -> bool:
        """False for the usage chunk that only we asked for."""
        if not _WORTH_READING.search(event):
            return True
        self._reply.read(message := parse_reply(data_of(event)))
        return bool(message.get("choices") or message.get("error") or not message.get("usage"))


def parse_reply(data: bytes) -> Json:
    try:
        return _object(json.loads(data))
    except (ValueError, RecursionError):
        return {}


def is_opening(data: bytes) -> bool:
    """Whether an event says only that the provider has started, so that an overflow may still follow."""
    return not data or parse_reply(data).get("type") in _OPENING_EVENTS


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _number(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < 1 << 31 else 0
