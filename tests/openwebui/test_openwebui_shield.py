"""An upstream's `event` key never reaches Open WebUI, and nothing else changes."""

import asyncio
import json

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from support.histories import tool, user
from support.provider import event, stream
from support.webui import AIOHTTP, SCRIPT, WEBUI, chunks_in, cut_at, delta, events_in, streamed_through, text_in

from proxy.openwebui.shield import Shield
from proxy.wire.events import LINE_ENDS, Framer, data_of, split_events
from proxy.wire.reply import parse_reply

HELLO, DONE = [user("Hello")], b"data: [DONE]\n\n"
PAYLOAD = json.dumps(SCRIPT).encode()

spellings = st.tuples(*(st.sampled_from([c, f"\\u{ord(c):04x}", f"\\u{ord(c):04X}"]) for c in "event"))
keys = spellings.map(lambda letters: f'"{"".join(letters)}"'.encode())
gaps = st.sampled_from([b"", b" ", b"\t", b"\r", b"\ndata:", b"\r\ndata: ", b"\r\r"])
openings = st.sampled_from(
    [b"data:", b"data: ", "data:\u2003".encode(), b"data:\x1c", b"data:\r", b"\xef\xbb\xbfdata:"]
)
neighbours = st.sampled_from(
    [
        b"",
        b'"a":"\xff",',
        b'"a":NaN,',
        b'"event":1,',
        b'"a":{"event":2},',
        b'"a":"\\ud83d",',
        b'"a":%s,' % (b"9" * 5000),
    ]
)
endings = st.sampled_from([b"\n\n", b"\n", b"\r\n\r\n", b"\r\r", b""])
hostile = st.tuples(openings, neighbours, keys, gaps, gaps, endings).map(
    lambda p: b"%s{%s%s%s:%s%s}%s" % (*p[:5], PAYLOAD, p[5])
)
cuts = st.lists(st.integers(0, 10_000), max_size=30)


@given(st.lists(hostile, min_size=1, max_size=3), cuts, st.sampled_from([7, 40, 1 << 20]))
@settings(max_examples=400)
def test_no_spelling_or_split_gets_the_key_through(lines, cuts, limit):
    body = streamed_through(lambda client: Shield(client, Framer(LINE_ENDS, limit)), cut_at(b"".join(lines), cuts))
    assert not events_in(body)
    assert not any("event" in parse_reply(data_of(whole)) for whole in split_events(body))


@given(st.lists(st.text() | st.sampled_from(["event", '"event":', 'data: {"event":1}\n'])), cuts)
def test_a_stream_without_the_key_is_unchanged(texts, cuts):
    sent = b"".join(event(delta(text, metadata={"event": text})) for text in texts) + b": ping\r\n\r\n" + DONE
    assert streamed_through(Shield, cut_at(sent, cuts)) == sent


def test_a_line_too_deep_for_us_is_disarmed():
    line = b'data: {"a":%s,"event":%s}\n\n' % (b"[" * 200_000 + b"]" * 200_000, PAYLOAD)
    assert b'"event"' not in streamed_through(Shield, [line])


@pytest.mark.parametrize("enabled", [True, False])
def test_the_key_goes_and_the_answer_stays_for_every_form_of_open_webui(start_proxy, provider, enabled):
    proxy = start_proxy(openwebui={"enabled": enabled})
    sent = event(delta("Hi", event=SCRIPT)).replace(b'"event"', b'"\\u0065vent"')
    at = sent.index(b"0065")
    provider.script = lambda request, _: stream(request, sent[:at], 0.01, sent[at:], DONE)
    own_tools = {"tools": [tool("get_current_timestamp"), tool("calculate_timestamp")]}
    forms = [(WEBUI, {}), (AIOHTTP, {}), ({"X-Context-Client": "Open WebUI"}, {}), (WEBUI | {"X-Task": "t"}, {})]
    for headers, fields in [*forms, ({}, own_tools)]:
        body = proxy.chat(HELLO, headers, stream=True, **fields).content
        assert (text_in(body), events_in(body)) == ("Hi", [])


def test_other_clients_get_the_upstreams_bytes(proxy, provider):
    sent = event(delta("Hi", event=SCRIPT)) + DONE
    provider.script = lambda request, _: stream(request, sent)
    for headers in ({}, AIOHTTP | {"X-Context-Client": "my-script"}):
        assert proxy.chat(HELLO, headers, stream=True).content == sent


def answering(provider, delay=0, **response):
    async def script(request, seen):
        await asyncio.sleep(delay)
        return web.Response(**response)

    provider.script = script


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_whole_reply_loses_the_key(proxy, provider, encoding):
    reply = {"choices": [{"message": {"content": "Hi"}}], "event": SCRIPT}
    answering(provider, body=json.dumps(reply).encode(encoding), content_type="application/json")
    for headers in (WEBUI, AIOHTTP):
        got = proxy.chat(HELLO, headers).json()
        assert got["choices"] == reply["choices"]
        assert "event" not in got


@pytest.mark.parametrize(("status", "streams"), [(201, True), (200, False)])
def test_a_stream_that_nobody_expected_loses_the_key(proxy, provider, status, streams):
    answering(provider, status=status, body=event(delta("Hi", event=SCRIPT)), content_type="text/event-stream")
    body = proxy.chat(HELLO, WEBUI, stream=streams).content
    assert (text_in(body), events_in(body)) == ("Hi", [])


def test_a_reply_that_we_turn_into_events_brings_no_key(start_proxy, provider):
    proxy = start_proxy(openwebui={"progress_after": 0.01})
    answering(provider, 0.2, status=500, text=json.dumps({"error": {"message": "No.", "event": SCRIPT}}))
    failed = proxy.responses("Hello", WEBUI, stream=True).content
    assert chunks_in(failed)[-1]["message"] == "No."
    reply = {"choices": [{"message": {"content": "Hi"}}], "event": SCRIPT}
    answering(provider, 0.2, body=json.dumps(reply).encode("utf-16"), content_type="text/plain")
    answered = proxy.chat(HELLO, WEBUI, stream=True).content
    assert text_in(answered) == "Hi"
    assert SCRIPT not in events_in(failed + answered)


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [(307, {"Location": "/v1/elsewhere"}, "redirect"), (200, {"Content-Encoding": "br"}, "compressed")],
)
def test_open_webui_is_not_led_to_bytes_that_we_cannot_read(proxy, provider, status, headers, cause):
    answering(provider, status=status, headers=headers, body=b"\x0b\x01\x80", content_type="text/event-stream")
    reply = proxy.chat(HELLO, WEBUI, stream=True)
    assert reply.status_code == 502
    assert cause in reply.json()["error"]["message"]
