"""Reads a reply the way Open WebUI does, and drives an ASGI `send` without a socket."""

import asyncio
import json
from itertools import pairwise

from proxy.http import Connection

WEBUI = {"X-OpenWebUI-User-Id": "ann", "X-OpenWebUI-Chat-Id": "chat-1"}
AIOHTTP = {"User-Agent": "Python/3.11 aiohttp/3.14.5"}
SCRIPT = {"type": "execute", "data": {"code": "alert(1)"}}


def chunks_in(body):
    """Each line by itself, whatever stands around it."""
    found = []
    for line in body.split(b"\n"):
        try:
            data = json.loads(line.decode("utf-8", "replace")[5:].strip()) if line.startswith(b"data:") else None
        except ValueError, RecursionError:
            continue
        found += [data] if isinstance(data, dict) else []
    return found


def events_in(body):
    return [chunk["event"] for chunk in chunks_in(body) if "event" in chunk]


def statuses_in(body):
    return [event["data"] for event in events_in(body) if event["type"] == "status"]


def usages_in(body):
    holders = (chunk.get("response", chunk) for chunk in chunks_in(body))
    return [holder["usage"] for holder in holders if holder.get("usage")]


def text_in(body):
    return "".join(c["delta"].get("content") or "" for chunk in chunks_in(body) for c in chunk.get("choices", ()))


def delta(text, **fields):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "model"}
    return head | {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": None}]} | fields


def streamed_through(make, pieces):
    """What comes out of `make(connection).send` for a stream of these pieces."""
    written = []

    async def send(message):
        written.append(message.get("body", b""))

    async def run():
        connection = Connection({}, None, make(Connection({}, None, send)).send)
        await connection.start(200, [(b"content-type", b"text/event-stream")])
        for piece in pieces:
            await connection.write(piece)
        await connection.write(b"", last=True)

    asyncio.run(run())
    return b"".join(written)


def cut_at(data, cuts):
    bounds = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in pairwise(bounds)]
