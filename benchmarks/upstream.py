"""A stand-in provider that costs almost nothing, run as a process of its own. Request headers say how to answer."""

import asyncio
import json
import re
import socket
import sys
import time

from aiohttp import web
from support.provider import error, event

WINDOW = 32_768
_MARK = re.compile(rb"mark-\w+")
_HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "model"}


async def models(request):
    return web.json_response({"data": [{"id": "model", "owned_by": "vllm", "max_model_len": WINDOW}]})


async def generate(request):
    """Answers with every distinct mark in the prompt, so that a client can tell whose text went upstream."""
    body, fault = await request.read(), request.headers.get("X-Fault")
    headers = {"X-Arrived": str(time.monotonic())}
    if fault == "error":
        return error(500, "Overloaded.")
    if fault == "reset":
        request.transport.abort()
        return web.Response()
    text = " ".join(dict.fromkeys(mark.decode() for mark in _MARK.findall(body))) if b"mark-" in body else "Noted."
    if not (chunks := int(request.headers.get("X-Chunks", 0))):
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return web.Response(
            text=json.dumps(_HEAD | {"choices": [choice]}), headers=headers, content_type="application/json"
        )
    response = web.StreamResponse(headers=headers | {"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for number in range(chunks):
        delta = {"content": text if number == 0 else f" at {time.monotonic()}"}
        await response.write(event(_HEAD | {"choices": [{"index": 0, "delta": delta}]}))
        await asyncio.sleep(float(request.headers.get("X-Gap", 0)))
    if fault == "cut":
        request.transport.abort()
    else:
        await response.write(b"data: [DONE]\n\n")
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=1 << 30)
    app.add_routes([web.get("/v1/models", models), web.post("/v1/{path:.*}", generate)])
    listener = socket.socket(fileno=int(sys.argv[1]))
    web.run_app(
        app, sock=listener, backlog=4096, print=None, access_log=None, handler_cancellation=True, shutdown_timeout=0
    )
