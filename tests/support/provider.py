"""A stand-in provider on a real socket. It refuses what real providers refuse, and records what it was sent."""

import asyncio
import json
import threading
from dataclasses import dataclass

from aiohttp import web

from proxy.tokens.text import O200K

IMAGE_TOKENS = 765
_READ_FIELDS = ("content", "text", "tool_calls", "function", "name", "arguments", "input", "output", "stdout")


def text_of(value):
    if isinstance(value, list):
        return "\n".join(map(text_of, value))
    if isinstance(value, dict):
        return "\n".join(text_of(value[name]) for name in _READ_FIELDS if value.get(name))
    return value if isinstance(value, str) else ""


def broken_rule(items):
    """Why a provider would refuse this history, if it would."""
    waiting = set()
    for index, item in enumerate(items):
        kind = item.get("type", "")
        if item.get("role") == "tool" or kind.endswith("_call_output"):
            if (call := item.get("tool_call_id") or item.get("call_id")) not in waiting:
                return f"item {index} is a result without its call"
            waiting.remove(call)
        elif waiting and item.get("role") == "user":
            return f"calls {sorted(waiting)} have no result"
        else:
            waiting |= {call["id"] for call in item.get("tool_calls") or ()}
            waiting |= {item["call_id"]} if kind.endswith("_call") and "call_id" in item else set()
        if kind == "reasoning" and (index + 1 == len(items) or items[index + 1].get("role") == "user"):
            return f"item {index} is reasoning without what followed it"
    return f"calls {sorted(waiting)} have no result" if waiting else None


def error(status, message, code=None, headers=None):
    body = {"error": {"message": message, "type": "invalid_request_error", "code": code}}
    return web.json_response(body, status=status, headers=headers)


@dataclass
class Seen:
    path: str
    headers: dict
    raw: bytes
    body: dict
    items: list

    @property
    def text(self):
        return text_of([self.body.get("instructions"), *self.items])

    @property
    def tokens(self):
        parts = [p for item in self.items if isinstance(item.get("content"), list) for p in item["content"]]
        images = sum(isinstance(part, dict) and "image" in part.get("type", "") for part in parts)
        tools = json.dumps(self.body["tools"]) if self.body.get("tools") else ""
        texts = (tools, self.body.get("instructions") or "", *map(text_of, self.items))
        return sum(map(O200K.count, texts)) + 4 * len(self.items) + 3 + IMAGE_TOKENS * images


class Provider:
    """Set `script` to `async (request, seen) -> response | None` to answer otherwise, and `routes` for other paths."""

    def __init__(self, window=4096):
        self.window, self.ratio, self.listed = window, 1.0, ["model"]
        self.seen, self.script, self.routes, self._stored = [], None, {}, {}
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=1 << 30)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def last(self):
        return self.seen[-1]

    def stop(self):
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def reply(self, request, seen, text="Noted."):
        whole, events = (self._chat if "messages" in seen.body else self._response)(seen, text)
        if not seen.body.get("stream"):
            return web.json_response(whole)
        return await stream(request, *events)

    async def _handle(self, request):
        if request.path in self.routes:
            return await self.routes[request.path](request)
        if request.path == "/v1/models":
            models = [{"id": name, "owned_by": "vllm", "max_model_len": self.window} for name in self.listed]
            return web.json_response({"object": "list", "data": models})
        if request.path not in ("/v1/chat/completions", "/v1/responses"):
            return error(404, "No such route.")
        body = json.loads(raw := await request.read())
        items = body.get("messages", body.get("input", []))
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        items = [*self._stored.get(body.get("previous_response_id"), ()), *items]
        self.seen.append(seen := Seen(request.path_qs, request.headers, raw, body, items))
        if self.script and (scripted := await self.script(request, seen)) is not None:
            return scripted
        prompt = int(seen.tokens * self.ratio)
        limits = (body.get(name) or 0 for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
        if prompt + max(limits) > self.window:
            message = f"This model's maximum context length is {self.window} tokens."
            return error(
                400, f"{message} However, your messages resulted in {prompt} tokens.", "context_length_exceeded"
            )
        return error(400, fault) if (fault := broken_rule(items)) else await self.reply(request, seen)

    def _chat(self, seen, text):
        prompt, output = int(seen.tokens * self.ratio), O200K.count(text)
        usage = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}
        head = {"id": "chatcmpl-1", "created": 1, "model": seen.body.get("model"), "object": "chat.completion.chunk"}
        message = {"role": "assistant", "content": text}
        chunks = [
            head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
        ]
        if (seen.body.get("stream_options") or {}).get("include_usage"):
            chunks.append(head | {"choices": [], "usage": usage})
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        whole = head | {"object": "chat.completion", "choices": choices, "usage": usage}
        return whole, [*map(event, chunks), b"data: [DONE]\n\n"]

    def _response(self, seen, text):
        prompt, output, number = int(seen.tokens * self.ratio), O200K.count(text), len(self._stored)
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item = {
            "type": "message",
            "id": f"msg_{number}",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }
        self._stored[f"resp_{number}"] = [*seen.items, item]
        usage = {"input_tokens": prompt, "output_tokens": output, "total_tokens": prompt + output}
        head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": seen.body.get("model")}
        whole = head | {"status": "completed", "output": [item], "usage": usage, "error": None}
        events = [
            {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": whole},
        ]
        return whole, list(map(event, events))


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


async def stream(request, *pieces):
    """Answers with these bytes as an event stream. A number among them is a pause in seconds."""
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for piece in pieces:
        await (response.write(piece) if isinstance(piece, bytes) else asyncio.sleep(piece))
    return response
