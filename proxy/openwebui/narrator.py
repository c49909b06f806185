"""Writes status lines and the tooltip's figures into one reply."""

import asyncio
import re
from collections.abc import Callable

from starlette.types import Message

from proxy.exchange.exchange import Exchange
from proxy.http import Connection
from proxy.openwebui import wording
from proxy.openwebui.chunks import Chunks
from proxy.openwebui.lines import edit_lines, read_line, with_data
from proxy.openwebui.shield import is_stream
from proxy.upstream.headers import Headers
from proxy.wire.body import Json, serialise
from proxy.wire.events import EVENT_ENDS
from proxy.wire.reply import DONE, FINAL_EVENTS, error_message, parse_reply

# Open WebUI adds up the counts of every chunk that has either key, so they are held back and sent once.
_COUNTS = ("usage", "timings")
_WORTH_EDITING = re.compile(rb'"(?:(?:usage|timings)"\s*:\s*\{|response\.(?:completed|incomplete)")')
_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]
_LOOK_SECONDS = 0.25


class Narrator:
    """An ASGI `send` that takes whole lines, or a whole body."""

    def __init__(self, client: Connection, exchange: Exchange, figures: Callable[[], Json]) -> None:
        self._client, self._exchange, self._figures = client, exchange, figures
        self._report, self._chunks = exchange.report, Chunks(exchange)
        self._held: tuple[int, Headers] | None = None  # the start of a reply that is no stream
        self._body = b""
        self._counts: Json = {}
        self._progress = ""  # the line that is shimmering
        self._last = EVENT_ENDS[0]  # the last bytes written
        self._has_spoken = self._has_counted = self._has_ended = False

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            await self._start(message["status"], message["headers"])
            return
        block, last = message["body"], not message["more_body"]
        if self._held:
            self._body += block
            if last:
                await self._respond(*self._held)
            return
        if not self._has_spoken or DONE in block or _WORTH_EDITING.search(block):
            block = edit_lines(block, self._edit)
        await self._write(block)
        if last:
            await self._end()

    async def show_progress(self, after: float) -> None:
        """A status line needs a stream, so this begins one if the upstream has not."""
        await asyncio.sleep(after)
        while self._report.first_output_seconds is None and not self._held and not self._has_ended:
            line = wording.progress_line(self._exchange)
            if line != self._progress and self._chunks.may_be_sent and self._last.endswith(EVENT_ENDS):
                self._progress, self._has_spoken = line, False
                if not self._client.started:
                    await self._client.start(200, _STREAM_HEADERS + self._early_headers())
                await self._write(self._chunks.carrying(event=wording.status(line, done=False)))
            await asyncio.sleep(_LOOK_SECONDS)

    async def close(self, cause: str) -> None:
        """Ends a stream that was left open, which Open WebUI would report as a transfer error."""
        if self._client.started and not self._has_ended:
            await self._end(None if self._report.reply.has_ended else _error(cause))

    def _early_headers(self) -> Headers:
        headers = self._report.headers()
        is_planned = self._exchange.decision is not None
        return headers if is_planned else [h for h in headers if h[0].endswith((b"-Request-Id", b"-Conversation"))]

    async def _start(self, status: int, headers: Headers) -> None:
        if status != 200 or not is_stream(headers):
            self._held = status, [header for header in headers if header[0] != b"content-length"]
        elif not self._client.started:
            await self._client.start(status, headers)

    async def _respond(self, status: int, headers: Headers) -> None:
        reply = parse_reply(self._body)
        has_failed = status != 200 or self._report.reply.has_failed
        if not self._client.started:
            self._has_ended = True
            is_reply = not has_failed and ("choices" in reply or "output" in reply)
            await self._client.respond(
                status, headers, serialise(self._with_figures(reply)) if is_reply else self._body
            )
        elif has_failed:
            stated = reply.get("error")
            message = error_message(self._body) or f"The upstream answered with status {status}."
            await self._end(_error(message) | (stated if isinstance(stated, dict) else {}) | {"message": message})
        elif event := self._chunks.whole(reply):
            await self._write(edit_lines(event + self._chunks.end, self._edit))
            await self._end()
        else:
            await self._end(_error(wording.NOT_A_REPLY))

    def _edit(self, line: bytes) -> bytes:
        if self._chunks.is_chat and line.startswith(b"data:") and line[5:].strip() == DONE:
            return self._closing() + line
        if (self._has_spoken and not _WORTH_EDITING.search(line)) or not (data := read_line(line)):
            return line
        edited = data
        if not self._has_spoken:
            self._chunks.follow(data)
            # While the model has said nothing, the line that shows progress is still true.
            if not self._progress or self._report.first_output_seconds is not None:
                edited = data | self._outcome()
        if data.get("type") in FINAL_EVENTS and isinstance(data.get("response"), dict):
            edited = edited | {"response": self._with_figures(data["response"])}
        elif self._chunks.is_chat and (counts := {name: data[name] for name in _COUNTS if data.get(name)}):
            self._counts |= counts
            edited = {key: edited[key] for key in edited if key not in counts}
            if not any(map(edited.get, ("choices", "error", "event"))):
                return b""
        return line if edited == data else with_data(line, edited)

    def _outcome(self) -> Json:
        """The line that stays above the answer, if there is one to show or to take away."""
        line, had_progress = wording.fold_line(self._exchange), self._progress
        self._has_spoken, self._progress = True, ""
        return {"event": wording.status(line, done=True)} if line or had_progress else {}

    def _closing(self) -> bytes:
        """What is still owed when the stream ends."""
        fields = {} if self._has_spoken else self._outcome()
        if self._chunks.is_chat and not self._has_counted:
            fields |= self._with_figures(self._counts)
        return self._chunks.carrying(**fields) if fields else b""

    def _with_figures(self, holder: Json) -> Json:
        self._has_counted = True
        usage = holder.get("usage")
        if not isinstance(usage, dict):
            counted = self._report.reply.usage  # some providers put it in a choice
            usage = (
                {"prompt_tokens": counted.input_tokens, "completion_tokens": counted.output_tokens} if counted else {}
            )
        return holder | {"usage": usage | {"contextfold": self._figures()}}

    async def _write(self, block: bytes) -> None:
        if block:
            self._last = self._last[-2:] + block[-3:]
            await self._client.write(block)

    async def _end(self, error: Json | None = None) -> None:
        self._has_ended = True
        if error or self._report.reply.has_failed:
            tail = self._chunks.carrying(event=wording.status(wording.FAILED, done=True))
            tail += self._chunks.error(error) if error else b""
        else:
            tail = self._closing()
        gap = b"\n\n" if tail and not self._last.endswith(EVENT_ENDS) else b""
        await self._client.write(gap + tail, last=True)


def _error(message: str) -> Json:
    return {"message": message, "type": "server_error", "param": None, "code": "upstream_failed"}
