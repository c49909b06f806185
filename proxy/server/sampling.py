"""Measures the tokenizer of an upstream that truncates in silence, since no error will ever correct us."""

import httpx

from proxy.errors import ProxyError
from proxy.upstream.client import Upstream
from proxy.upstream.headers import Headers, credential_headers
from proxy.wire.body import serialise
from proxy.wire.chat import CHAT
from proxy.wire.reply import Reply, parse_reply
from proxy.wire.request import Request

SAMPLE_TOKENS = 300
_SLICES = 10


def sample_of(request: Request) -> str:
    """Slices from all over the prompt, about SAMPLE_TOKENS in all."""
    text = "\n".join(item.text for item in request.conversation.sent)
    length = SAMPLE_TOKENS * len(text) // max(request.conversation.tokens() + request.system_tokens, 1)
    for _ in range(3):
        step = max(len(text) // _SLICES, 1)
        sample = " ".join(text[at : at + min(length // _SLICES + 1, step)] for at in range(0, len(text), step))
        if (tokens := request.meter.tokenizer.count(sample)) >= SAMPLE_TOKENS:
            break
        length = int(1.1 * length * SAMPLE_TOKENS / max(tokens, 1))
    return sample


async def count_upstream(upstream: Upstream, model: str, text: str, headers: Headers) -> int:
    """The upstream's count for a prompt of this text, or 0."""
    body = serialise({"model": model, "messages": [{"role": "user", "content": text}], "max_tokens": 1})
    reply = Reply()
    try:
        sent = [*credential_headers(headers), (b"content-type", b"application/json")]
        response = await upstream.send("POST", CHAT.path, "", sent, body)
        try:
            reply.read(parse_reply(await response.aread()))
        finally:
            await response.aclose()
    except (ProxyError, httpx.HTTPError):
        return 0
    return reply.usage.input_tokens if reply.usage else 0
