"""An upstream and a client that speak bytes, for what no HTTP library would do."""

import contextlib
import json
import re
import socket
import struct
import threading

STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
DELTA = b'data: {"choices":[{"index":0,"delta":{"content":"word"}}]}\n\n'


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def reply(body, status=b"200 OK", headers=b"content-type: application/json\r\n"):
    return b"HTTP/1.1 %s\r\n%sconnection: close\r\ncontent-length: %d\r\n\r\n%s" % (status, headers, len(body), body)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def drain(connection):
    """All that comes until the other side closes or resets."""
    received = bytearray()
    with contextlib.suppress(ConnectionError):
        while data := connection.recv(1 << 16):
            received += data
    return bytes(received)


def request_bytes(body, path="/v1/chat/completions", headers=""):
    raw = json.dumps(body).encode()
    return f"POST {path} HTTP/1.1\r\nhost: localhost\r\n{headers}content-length: {len(raw)}\r\n\r\n".encode() + raw


def connect(port, data=b""):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    client.settimeout(30)
    client.connect(("127.0.0.1", port))
    client.sendall(data)
    return client


class RawUpstream:
    """Answers each POST with `script(connection)` and then closes. `busy` counts the scripts under way."""

    def __init__(self):
        self.script, self.reads_body, self._busy = None, True, set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def busy(self):
        return len(self._busy)

    def stop(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, connection):
        with connection, connection.makefile("rb") as reader, contextlib.suppress(OSError):
            head = b"\n".join(iter(lambda: reader.readline().strip(), b""))
            if not head.startswith(b"POST"):
                connection.sendall(reply(b"{}", b"404 Not Found"))
                return
            if self.reads_body and (length := re.search(rb"content-length: (\d+)", head, re.I)):
                reader.read(int(length[1]))
            self._busy.add(connection)
            try:
                self.script(connection)
            finally:
                self._busy.remove(connection)
