"""The readers of event streams and replies, on any bytes and any cuts."""

import asyncio
import json
import logging

import httpx
import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from support.histories import chatter, user
from support.provider import event, stream
from support.webui import WEBUI, cut_at, delta

from proxy.wire.events import Framer, data_of, split_events
from proxy.wire.reply import Reply, StreamReader, Usage, error_message, is_opening, parse_reply

NAMES = "type error usage choices response status finish_reason prompt_tokens output_tokens message delta id timings"
WORDS = [*NAMES.split(), "prompt_tokens_details", "cached_tokens", "response.completed", "completed", "tool_calls"]
words = st.sampled_from(WORDS)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=4),
    max_leaves=10,
)
documents = st.dictionaries(words, values, max_size=4).map(lambda value: json.dumps(value).encode())
marks = st.sampled_from([b"data: ", b"data:", b"event: x", b": ", b"\n", b"\r", b"\n\n", b"\r\n\r\n", b"[DONE]"])
noise = st.lists(marks | documents.map(b"data: %s\n\n".__mod__) | st.binary(max_size=4), max_size=12).map(b"".join)
cuts = st.lists(st.integers(0, 2000), max_size=12)


def read(pieces, hides_usage=False):
    reader = StreamReader(reply := Reply(), hides_usage=hides_usage)
    return b"".join(map(reader.feed, pieces)) + reader.rest(), reply


@given(noise, cuts, st.sampled_from([3, 1 << 20]))
@settings(max_examples=200)
def test_any_bytes_are_relayed_as_they_came(data, cuts, limit):
    pieces, framer = cut_at(data, cuts), Framer(limit=limit)
    assert b"".join(map(framer.feed, pieces)) + framer.rest() == data == b"".join(split_events(data))
    assert read(pieces)[0] == data
    assert read(pieces)[1].usage == read([data])[1].usage == read(pieces, hides_usage=True)[1].usage


@given(documents | st.binary())
@settings(max_examples=200)
def test_any_reply_gives_counts_that_can_be_stored(data):
    (reply := Reply()).read(parse_reply(data))
    assert all(type(count) is int and 0 <= count < 1 << 31 for count in vars(reply.usage or Usage(0, 0, 0)).values())
    assert isinstance(error_message(data), str)
    assert is_opening(data) == (not data)


@given(st.text(), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from([None, 1]), st.integers(0, 2), cuts)
def test_usage_and_the_end_are_found_in_every_legal_form(text, newline, indent, last_newlines, cuts):
    def written(data):
        lines = json.dumps(data, indent=indent, separators=(",", " : ")).split("\n")
        return "".join(f"data: {line}{newline}" for line in lines) + newline

    usage = written({"choices": [], "usage": {"prompt_tokens": 12.0, "completion_tokens": 3}})
    before, after = f"\ufeff{written(delta(text))}: ping{newline * 2}", "data:[DONE]" + newline * last_newlines
    relayed, reply = read(cut_at((before + usage + after).encode(), cuts), hides_usage=True)
    assert reply == Reply(Usage(12, 3, 0), has_ended=True)
    assert [data for data in map(data_of, split_events(relayed)) if data] == [
        data_of(written(delta(text)).encode()),
        b"[DONE]",
    ]


@pytest.mark.parametrize("text", ["data: [DONE]", '"usage": {"prompt_tokens": 1}', "error", "response.failed"])
def test_a_models_words_are_never_taken_for_the_streams(text):
    assert read([event(delta(text))])[1] == Reply()


def test_the_end_is_seen_before_a_comment():
    assert read([b"data: [DONE]\n\n: the connection closes now\n\n"])[1].has_ended


def test_any_events_pass_the_narrator_without_a_fault(start_proxy, provider, caplog):
    proxy = start_proxy()

    @given(noise, documents, st.sampled_from([proxy.chat, proxy.responses]))
    @settings(max_examples=60)
    def ask(data, whole, send):
        async def script(request, seen):
            streams = seen.body["stream"]
            return await stream(request, data) if streams else web.Response(body=whole, content_type="application/json")

        provider.script = script
        assert {send([user("Hello")], WEBUI, stream=streams).status_code for streams in (True, False)} == {200}

    ask()
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
WHOLE = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n2\r\n{\n\r\n"
GARBAGE = {
    "odd status": ([b"HTTP/1.1 999 What\r\nContent-Length: 0\r\n\r\n"], 502),
    "short body": ([WHOLE + b"Content-Length: 99\r\n\r\n{"], 502),
    "bad gzip": ([WHOLE + b"Content-Encoding: gzip\r\nContent-Length: 4\r\n\r\nnope"], 502),
    "bad chunk": ([WHOLE + CHUNKED, b"zz\r\n"], 502),
    "stall": ([WHOLE + CHUNKED, *[b""] * 60], 504),
    "bad chunk in a stream": ([STREAM + CHUNKED, b"zz\r\n"], "cut"),
    "bad gzip in a stream": ([STREAM + b"Content-Encoding: gzip\r\n" + CHUNKED], "cut"),
    "no content": ([b"HTTP/1.1 204 No Content\r\n\r\n"], 204),
}


@pytest.mark.parametrize("fault", GARBAGE)
def test_broken_http_is_a_clear_error_or_a_visible_cut(start_proxy, provider, caplog, fault):
    pieces, expected = GARBAGE[fault]

    async def script(request, seen):
        for piece in pieces:
            request.transport.write(piece)
            await asyncio.sleep(0.05)
        request.transport.close()
        return web.Response()

    provider.script = script
    proxy = start_proxy(timeouts={"read": 1})
    try:
        outcome = proxy.chat([*chatter(500), user("Hello")], stream=True).status_code
    except httpx.RemoteProtocolError:
        outcome = "cut"
    assert outcome == expected
    assert not [record for record in caplog.records if record.exc_info]
