"""One real process meets every fault, and must be none the worse for any."""

import gzip
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from support.histories import chatter, user
from support.proxy import KEY, ProxyProcess, wait_for
from support.sockets import DELTA, STREAM_HEAD, RawUpstream, chunk, connect, drain, reply, request_bytes, reset

HELLO = [user("Hello")]
STREAMED = {"model": "model", "messages": HELLO, "stream": True}
PATHS = ["/v1/chat/completions", "/v1/embeddings"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder, upstream = tmp_path_factory.mktemp("faults"), RawUpstream()
    limits = {"TIMEOUTS__READ": "1", "TIMEOUTS__CONNECT": "1", "TIMEOUTS__CLIENT": "1", "LOG_LEVEL": "debug"}
    env = {f"CONTEXTFOLD_{name}": value for name, value in limits.items()}
    proxy = ProxyProcess(folder / "log", "--upstream", upstream.url, "--data-dir", folder, env=env)
    proxy.http.headers["Connection"] = "close"
    yield proxy, upstream
    proxy.stop()
    upstream.stop()


@pytest.fixture
def upstream(running):
    running[1].reads_body = True
    return running[1]


@pytest.fixture
def proxy(running, upstream):
    proxy, before = running[0], len(running[0].log)
    yield proxy
    upstream.script, upstream.reads_body = lambda connection: connection.sendall(reply(b"{}")), True
    assert proxy.chat(HELLO).status_code == 200
    process = psutil.Process(proxy.process.pid)
    wait_for(lambda: all(each.status == psutil.CONN_LISTEN for each in process.net_connections()))
    assert "Traceback" not in proxy.log[before:]
    assert KEY not in proxy.log and "Hello" not in proxy.log


def on_both_paths(call):
    """At once, since most faults take a timeout to show."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(call, PATHS))


def sends(*pieces, then=lambda connection: None):
    def script(connection):
        for piece in pieces:
            connection.sendall(piece)
            time.sleep(0.05)
        then(connection)

    return script


BEFORE_THE_REPLY = {
    "stalls": (sends(then=drain), 504),
    "stalls in the headers": (sends(b"HTTP/1.1 200 OK\r\nconte", then=drain), 504),
    "closes": (sends(), 502),
    "resets": (sends(then=reset), 502),
    "is not HTTP": (sends(b"SSH-2.0-OpenSSH\r\n\r\n"), 502),
    "sends noise": (sends(random.Random(1).randbytes(5000)), 502),
    "has no such status": (sends(reply(b"{}", b"999 What")), 502),
    "has a status text that is not UTF-8": (sends(reply(b"{}", b"200 \xff")[:-1], then=drain), 502),
    "switches protocols": (sends(b"HTTP/1.1 101 OK\r\nupgrade: x\r\nconnection: upgrade\r\n\r\n", then=drain), 502),
    "has a control character in a header": (sends(reply(b"{}", headers=b"x-a: b\x01c\r\n")), 502),
    "has a space in a header's name": (sends(reply(b"{}", headers=b"x a: b\r\n")), 502),
    "has two lengths": (sends(reply(b"{}", headers=b"content-length: 1\r\n")), 502),
    "has an endless header": (sends(b"HTTP/1.1 200 OK\r\nx-a: " + b"a" * 200_000, then=drain), 502),
}


@pytest.mark.parametrize("fault", BEFORE_THE_REPLY)
def test_a_fault_before_the_reply_names_the_upstream(proxy, upstream, fault):
    upstream.script, status = BEFORE_THE_REPLY[fault]
    for response in on_both_paths(lambda path: proxy.post(path, STREAMED)):
        assert response.status_code == status
        assert upstream.url in response.json()["error"]["message"]


IN_A_STREAM = {
    "stalls": sends(STREAM_HEAD, chunk(DELTA), then=drain),
    "closes": sends(STREAM_HEAD, chunk(DELTA)),
    "resets": sends(STREAM_HEAD, chunk(DELTA), then=reset),
    "breaks its chunks": sends(STREAM_HEAD, chunk(DELTA), b"zz\r\nnoise\r\n", then=drain),
    "is shorter than it said": sends(reply(DELTA * 2, headers=b"content-type: text/event-stream\r\n")[: -len(DELTA)]),
}


@pytest.mark.parametrize("fault", IN_A_STREAM)
def test_a_broken_stream_reaches_the_client_as_cut(proxy, upstream, fault):
    def until_cut(path):
        received = bytearray()
        with pytest.raises(httpx.RemoteProtocolError), proxy.http.stream("POST", path, json=STREAMED) as response:
            for data in response.iter_bytes():
                received += data
        return received

    upstream.script = IN_A_STREAM[fault]
    # A busy proxy may read the fault together with the event before it.
    assert all(received in (DELTA, b"") for received in on_both_paths(until_cut))


def test_a_stream_that_ends_by_closing_is_whole_only_if_it_says_so(proxy, upstream):
    head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"
    upstream.script = sends(head, DELTA)
    with pytest.raises(httpx.RemoteProtocolError):
        proxy.chat(HELLO, stream=True)
    for end in (b"data: [DONE]", b'data: {"choices":[{"finish_reason":"stop"}]}\n\n', b'data: {"error":"No."}\n\n'):
        upstream.script = sends(head, DELTA, end)
        assert proxy.chat(HELLO, stream=True).content == DELTA + end


def test_a_stream_cut_while_its_start_is_held_is_not_complete(proxy, upstream):
    upstream.script = sends(STREAM_HEAD, chunk(b": waiting\n\n"), then=reset)
    with pytest.raises(httpx.RemoteProtocolError):
        proxy.chat(chatter(1000), stream=True)


IN_A_WHOLE_REPLY = {
    "stalls": sends(reply(b'{"choices": []}')[:-5], then=drain),
    "closes": sends(reply(b'{"choices": []}')[:-5]),
    "is not the gzip that it claims": sends(reply(b"{}{}{}{}{}{}", headers=b"content-encoding: gzip\r\n")),
}


@pytest.mark.parametrize("fault", IN_A_WHOLE_REPLY)
def test_a_broken_whole_reply_is_an_error(proxy, upstream, fault):
    upstream.script = IN_A_WHOLE_REPLY[fault]
    response = proxy.chat(HELLO)
    expected = (504, "upstream_timeout") if fault == "stalls" else (502, "upstream_failed")
    assert (response.status_code, response.json()["error"]["code"]) == expected


@pytest.mark.parametrize("kind", [b"application/json", b"text/event-stream", b"text/html"])
def test_nonsense_in_valid_http_is_relayed_as_it_is(proxy, upstream, kind):
    odd = [b"", b"null", b"[" * 5000, b'{"usage": {"prompt_tokens": "many"}, "choices": 7}', b"<html>\xff</html>"]
    for body in [*odd, *(b"data: %s\n\n" % text for text in odd), random.Random(2).randbytes(3000)]:
        upstream.script = lambda connection, body=body: connection.sendall(
            reply(body, headers=b"content-type: %s\r\n" % kind)
        )
        for response in (proxy.chat(chatter(600), stream=True), proxy.responses("Hello")):
            assert (response.status_code, response.content) == (200, body)


def test_an_upstream_that_never_takes_the_body_times_out(proxy, upstream):
    released = threading.Event()
    upstream.reads_body, upstream.script = False, lambda connection: released.wait(30)
    responses = on_both_paths(lambda path: proxy.post(path, STREAMED | {"padding": "x" * (24 << 20)}))
    released.set()
    assert [response.status_code for response in responses] == [504, 504]


@pytest.mark.parametrize("path", PATHS)
def test_a_client_that_never_reads_is_dropped_and_holds_little(proxy, upstream, path):
    sent = []

    def flood(connection):
        connection.sendall(STREAM_HEAD)
        for _ in range(4000):
            connection.sendall(chunk(block := b": %s\n\n" % (b"x" * 65_536)))
            sent.append(len(block))

    upstream.script = flood
    with connect(proxy.port, request_bytes(STREAMED, path)) as client:
        wait_for(lambda: sent and not upstream.busy)
        assert sum(sent) < 64 << 20
        assert not drain(client).endswith(b"0\r\n\r\n")


def test_a_slow_reader_and_a_slow_model_are_not_dropped(proxy, upstream):
    upstream.script = sends(STREAM_HEAD, *[chunk(DELTA)] * 32, chunk(b""))
    with connect(proxy.port, request_bytes(STREAMED, headers="connection: close\r\n")) as client:
        assert drain(client).count(DELTA) == 32
    upstream.script = sends(reply(json.dumps({"text": "x" * (12 << 20)}).encode()))
    with connect(proxy.port, request_bytes({"messages": HELLO}, headers="connection: close\r\n")) as client:
        received = bytearray()
        while data := client.recv(1 << 16):
            received += data
            time.sleep(0.008)
    assert received.endswith(b'x"}')


def test_a_client_that_stops_sending_is_dropped(proxy, upstream):
    upstream.script = drain
    unfinished = [b"", b"POST /v1/chat/comp", *(request_bytes(STREAMED, path)[:-10] for path in PATHS)]
    for client in [connect(proxy.port, data) for data in unfinished]:
        with client:
            assert b" 200 " not in drain(client)


def test_endless_headers_are_refused(proxy):
    with connect(proxy.port, b"GET /health HTTP/1.1\r\nx-a: ") as client, pytest.raises(ConnectionError):
        for _ in range(1000):
            client.sendall(b"a" * 65_536)


def test_a_client_that_offers_http_2_is_served(proxy, upstream):
    upstream.script = sends(reply(b'{"id": "h2c"}'))
    offer = "Connection: Upgrade, HTTP2-Settings, close\r\nHTTP2-Settings: AAEAAEAA\r\nUpgrade: h2c\r\n"
    with connect(proxy.port, request_bytes(STREAMED, headers=offer)) as client:
        assert drain(client).endswith(b'{"id": "h2c"}')


def test_bodies_beyond_the_default_limits_are_refused(proxy):
    with connect(proxy.port, b"POST /v1/responses HTTP/1.1\r\nhost: x\r\ncontent-length: 200000000\r\n\r\n") as client:
        assert b"limits.body_mb" in drain(client)
    bodies = {
        "limits.body_mb": gzip.compress(b" " * (1 << 20), 1) * 129,
        "limits.nesting": gzip.compress(b"[" * 1_000_000, 1),
        "limits.messages": gzip.compress(b'{"messages": [%s{}]}' % (b"{}," * 200_000), 1),
        "commas and brackets": gzip.compress(b'{"messages": [%s[]]}' % (b"[]," * 3_000_000), 1),
    }
    for limit, body in bodies.items():
        response = proxy.http.post(PATHS[0], content=body, headers={"Content-Encoding": "gzip"})
        assert response.status_code == 400 and limit in response.json()["error"]["message"]
