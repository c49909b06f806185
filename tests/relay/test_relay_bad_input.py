"""Bad requests get an error that names the cause, and no request makes the proxy fail."""

import gzip
import json
import zlib
from compression import zstd

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from support.histories import chatter, step, tool, user
from support.provider import Provider
from support.proxy import Proxy

from proxy.errors import ProxyError
from proxy.wire.body import decompress, parse_object

CHAT = "/v1/chat/completions"
HELLO = [user("Hello")]
PLAIN = json.dumps({"messages": HELLO}).encode()
DEEP = "[" * 200 + "]" * 200


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    provider = Provider(window=1024)
    limits = {"body_mb": 1, "messages": 500}
    proxy = Proxy(upstream=provider.url, data_dir=tmp_path_factory.mktemp("input"), limits=limits, single_user=True)
    yield proxy, provider
    proxy.stop()
    provider.stop()


@pytest.mark.parametrize(
    ("body", "encoding", "cause"),
    [
        (b"", "", "not valid JSON"),
        (PLAIN[:-3], "", "not valid JSON"),
        (b'{"messages": "\xff"}', "", "not valid JSON"),
        (b"[]", "", "JSON object"),
        (b"{}", "", "messages must be a list"),
        (b'{"messages": [7]}', "", "messages[0]"),
        (b'{"messages": [], "model": 7}', "", "model must be"),
        (b"[" * 100_000, "", "limits.nesting"),
        (f'{{"messages": [{{"role": "user", "content": {DEEP}}}]}}', "", "limits.nesting"),
        (f'{{"messages": [], "tools": {DEEP}}}', "", "limits.nesting"),
        (f'{{"messages": [], "metadata": {DEEP}}}', "", "limits.nesting"),
        (json.dumps({"messages": HELLO * 501}), "", "limits.messages"),
        (b" " * (2 << 20), "", "limits.body_mb"),
        ([b" " * (1 << 19)] * 4, "", "limits.body_mb"),
        (gzip.compress(b" " * (2 << 20)), "gzip", "limits.body_mb"),
        (zlib.compress(b" " * (2 << 20)), "deflate", "limits.body_mb"),
        (zstd.compress(b" " * (2 << 20)), "zstd", "limits.body_mb"),
        (PLAIN, "gzip", "Content-Encoding"),
        (gzip.compress(PLAIN)[:-3], "gzip", "Content-Encoding"),
        (zlib.compress(PLAIN)[:-3], "deflate", "Content-Encoding"),
        (zstd.compress(PLAIN)[:-3], "zstd", "Content-Encoding"),
        (PLAIN, "br", "Content-Encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_body_is_refused_with_its_cause(running, body, encoding, cause):
    proxy, provider = running
    provider.seen.clear()
    response = proxy.http.post(CHAT, content=body, headers={"Content-Encoding": encoding} if encoding else {})
    problem = response.json()["error"]
    assert response.status_code == (415 if encoding == "br" else 400)
    assert cause in problem["message"] and problem["type"] == "invalid_request_error"
    assert response.headers["X-Context-Action"] == "refused" and not provider.seen


def test_no_depth_near_the_parsers_own_limit_is_a_crash(running):
    for depth in range(900, 1010, 4):
        nested = "[" * depth + "]" * depth
        for field in (f'"messages": [{{"role": "user", "content": {nested}}}]', f'"messages": [], "tools": {nested}'):
            assert running[0].http.post(CHAT, content=f"{{{field}}}").status_code == 400


def test_a_base_url_without_v1_is_explained(running):
    assert "/v1" in running[0].post("/chat/completions", {}).json()["error"]["message"]


def test_a_path_cannot_climb_out_of_v1(running):
    assert running[0].http.get("/v1/%2e%2e/api/ps").status_code == 400


def test_a_dead_upstream_is_named(proxy, provider):
    provider.stop()
    for response in (proxy.chat(HELLO), proxy.responses("Hello", stream=True), proxy.http.get("/v1/models")):
        assert response.status_code == 502
        assert f"{provider.url}: connection refused" in response.json()["error"]["message"]


WORDS = [
    *("role", "type", "content", "text", "name", "id", "call_id", "tool_call_id", "tool_calls", "function", "url"),
    *("arguments", "output", "image_url", "detail", "user", "assistant", "system", "developer", "tool", "message"),
    *("function_call", "function_call_output", "reasoning", "summary", "input_text", "input_image", "input_file"),
    *(
        "namespace",
        "additional_tools",
        "tools",
        "parameters",
        "description",
        "compaction",
        "item_reference",
        "\ud83d\0",
    ),
]
FIELDS = [
    *("model", "tools", "functions", "stream", "stream_options", "max_tokens", "max_output_tokens", "instructions"),
    *("text", "response_format", "previous_response_id", "conversation", "store", "user", "tool_choice", "metadata"),
]
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS) | st.text(max_size=8)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4)
)
PICTURE = "data:image/png;base64,iVBORw0KGgo="
SOUND = [
    *step("call_1"),
    user([{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": PICTURE, "detail": "low"}}]),
    user([{"type": "input_text", "text": "Look."}, {"type": "input_image", "image_url": PICTURE}]),
    {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}], "encrypted_content": "x"},
    {"type": "function_call", "call_id": "call_2", "name": "bash", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "call_2", "output": [{"type": "input_text", "text": "ok"}]},
    {
        "type": "additional_tools",
        "role": "developer",
        "tools": [{"type": "namespace", "name": "a", "tools": [tool("b")]}],
    },
    {"role": "system", "content": "Be brief."},
]
LONG = chatter(1500)


@st.composite
def damaged(draw, value):
    """The value with one part of it, at any depth, replaced."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 5)) == 5:
        return draw(VALUES)
    copy = value.copy()
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[place] = draw(damaged(value[place]))
    return copy


ENTRIES = st.lists(st.sampled_from(SOUND).flatmap(lambda entry: st.just(entry) | damaged(entry)), max_size=3)
EXTRAS = st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2) | damaged([tool("a")]).map(lambda v: {"tools": v})


@settings(max_examples=300)
@given(st.booleans(), ENTRIES, st.booleans(), ENTRIES, EXTRAS)
def test_no_request_is_a_crash(running, is_chat, early, is_long, late, extras):
    proxy, provider = running

    async def accept(request):
        await request.read()
        return web.json_response({"id": "resp_1", "output": [], "usage": {"input_tokens": 300}})

    provider.routes = dict.fromkeys([CHAT, "/v1/responses"], accept)
    response = (proxy.chat if is_chat else proxy.responses)([*early, *LONG * is_long, *late], **extras)
    provider.routes = {}
    assert response.status_code in (200, 400), response.text


@given(st.sampled_from([gzip.compress, zlib.compress, zstd.compress, bytes]), st.data())
def test_damaged_bytes_are_read_or_refused(compress, data):
    raw = bytearray(compress(PLAIN))
    start = data.draw(st.integers(0, len(raw)))
    raw[start : start + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=4))
    for encoding in ("gzip", "deflate", "zstd", ""):
        try:
            assert isinstance(parse_object(decompress(bytes(raw), encoding, 1000)), dict)
        except ProxyError as error:
            assert error.status == 400
