"""What we learn from a provider's reply, streamed or not."""

import json
import re
from dataclasses import dataclass

from proxy.wire.body import Json
from proxy.wire.events import Framer, data_of, split_events

_OPENING_EVENTS = ("response.created", "response.in_progress", "response.queued", "keepalive")
FINAL_EVENTS = ("response.completed", "response.incomplete")
# In a string, a quote is escaped, so a model's own words seldom match.
_WORTH_READING = re.compile(
    rb'"(?:usage"\s*:\s*\{|error"\s*(?::\s*[{"]|[,}])|finish_reason"\s*:\s*"\w|response\.(?:completed|incomplete|failed)")'
)
DONE = b"[DONE]"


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
    has_stopped: bool = False  # the model has said why it stopped
    has_failed: bool = False  # it holds an error, whatever its status

    def read(self, message: Json) -> None:
        """Takes a whole reply, or one event of a stream."""
        self.has_failed |= bool(message.get("error")) or message.get("type") in ("error", "response.failed")
        if message.get("type") in FINAL_EVENTS:
            self.has_ended = True
            message = self.response = _object(message.get("response"))
        elif message.get("status") in ("completed", "incomplete"):
            self.response = message
        choices = message.get("choices")
        first = _object(choices[0]) if isinstance(choices, list) and choices else {}
        self.has_stopped |= bool(first.get("finish_reason"))
        self.has_failed |= first.get("finish_reason") == "error" or bool(first.get("error"))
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
        block = self._read(self._framer.feed(chunk))
        return block if self._hides_usage else chunk

    def rest(self) -> bytes:
        """At the end of the stream. Some servers leave out the blank line after their last event."""
        block = self._read(self._framer.rest())
        return block if self._hides_usage else b""

    def _read(self, block: bytes) -> bytes:
        self.has_output = self.has_output or not all(is_opening(data_of(event)) for event in split_events(block))
        if not _is_worth_reading(block):
            return block
        return b"".join(event for event in split_events(block) if self._read_event(event))

    def _read_event(self, event: bytes) -> bool:
        """False for the usage chunk that only we asked for."""
        if not _is_worth_reading(event):
            return True
        self._reply.has_ended |= (data := data_of(event)).strip() == DONE
        self._reply.read(message := parse_reply(data))
        return bool(message.get("choices") or message.get("error") or not message.get("usage"))


def _is_worth_reading(block: bytes) -> bool:
    return DONE in block or _WORTH_READING.search(block) is not None


def parse_reply(data: bytes | str) -> Json:
    try:
        return _object(json.loads(data))
    except ValueError, RecursionError:
        return {}


def error_message(body: bytes) -> str:
    """What an error reply says, where it has one of the usual shapes."""
    reply = parse_reply(body.strip().removeprefix(b"[").removesuffix(b"]"))  # Gemini puts it in a list
    said = (_object(reply.get("error")).get("message"), *map(reply.get, ("error", "message", "detail")))
    return next((text for text in said if text and isinstance(text, str)), "")


def is_opening(data: bytes) -> bool:
    """Whether an event says only that the provider has started, so that an overflow may still follow."""
    return not data or parse_reply(data).get("type") in _OPENING_EVENTS


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _number(value: object) -> int:
    # Some gateways write counts as 12.0.
    return int(value) if isinstance(value, int | float) and 0 <= value < 1 << 31 else 0
