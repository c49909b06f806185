"""Keeps an upstream's `event` keys from Open WebUI, which would run their script in the user's tab."""

import re

from starlette.types import Message

from proxy.errors import ProxyError
from proxy.http import Connection
from proxy.openwebui.lines import edit_lines, read_line, with_data
from proxy.upstream.headers import Headers
from proxy.wire.body import serialise
from proxy.wire.events import LINE_ENDS, Framer
from proxy.wire.reply import parse_reply

# Every way to write the name in JSON. What a comma or a bracket follows is a value, not a key.
_KEY = re.compile(rb'"(?:e|\\u0065)(?:v|\\u0076)(?:e|\\u0065)(?:n|\\u006[eE])(?:t|\\u0074)"(?![ \t]*[,}\]])')
_REDIRECTS = (301, 302, 303, 307, 308)


def is_stream(headers: Headers) -> bool:
    return any(name == b"content-type" and b"event-stream" in value.lower() for name, value in headers)


class Shield:
    """An ASGI `send`. What it passes on is whole lines, or a whole body, and unchanged unless it has the key."""

    def __init__(self, client: Connection, framer: Framer | None = None) -> None:
        self._client, self._framer = client, framer or Framer(LINE_ENDS)
        self._held: tuple[int, Headers] | None = None
        self._is_refused = False

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            await self._start(message["status"], message["headers"])
        elif self._held:
            await self._client.respond(*self._held, _clean_body(message["body"]))
        elif self._is_refused:
            pass
        elif not message["more_body"]:
            await self._client.write(_clean_lines(self._framer.feed(message["body"]) + self._framer.rest()), last=True)
        elif block := self._framer.feed(message["body"]):
            # A line over the limit is broken here, so that its halves cannot join into what neither shows.
            await self._client.write(_clean_lines(block if block.endswith(LINE_ENDS) else block + b"\n"))

    async def _start(self, status: int, headers: Headers) -> None:
        unsized = [header for header in headers if header[0] != b"content-length"]
        if problem := _out_of_sight(status, headers):
            self._is_refused = True
            ours = [header for header in headers if header[0].startswith(b"X-Context-")]
            await self._client.refuse(ProxyError(502, "upstream_failed", problem), ours)
        elif len(unsized) < len(headers) and not is_stream(headers):
            self._held = status, unsized
        else:
            await self._client.start(status, unsized)


def _out_of_sight(status: int, headers: Headers) -> str:
    """Why Open WebUI would come to read bytes that we cannot."""
    if status in _REDIRECTS:
        return f"The upstream answered with a redirect ({status}). Give contextfold the URL that it redirects to."
    if any(name == b"content-encoding" and value.strip() for name, value in headers):
        return "The upstream compressed its reply in a way that contextfold did not ask for and cannot read."
    return ""


def _clean_body(body: bytes) -> bytes:
    if not _KEY.search(body) and b"\0" not in body[:4]:  # a zero there is UTF-16 or UTF-32
        return body
    if not (data := parse_reply(body)):
        return _clean_lines(body)
    return serialise({key: data[key] for key in data if key != "event"}) if "event" in data else body


def _clean_lines(block: bytes) -> bytes:
    return edit_lines(block, _clean_line) if _KEY.search(block) else block


def _clean_line(line: bytes) -> bytes:
    if not _KEY.search(line):
        return line
    if not (data := read_line(line)):
        # Another reader may make more of it than ours, so the name is spoiled wherever it stands.
        return _KEY.sub(b'"_event"', line)
    return with_data(line, {key: data[key] for key in data if key != "event"}) if "event" in data else line
