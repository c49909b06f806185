"""`contextfold serve` with its default settings, in front of the stand-in upstream, and a client for it."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import aiohttp
import psutil
from support.proxy import ProxyProcess

_ON = {"CONTEXTFOLD_WRITER__ENABLED": "true", "CONTEXTFOLD_VECTORS__ENABLED": "true"}


class Result(NamedTuple):
    status: int
    body: bytes
    wait_ms: float  # until the upstream had the request
    total_ms: float


def encode(history, api="chat", **fields):
    return json.dumps({"model": "model", "messages" if api == "chat" else "input": history, **fields}).encode()


class Rig:
    def __init__(self, folder, upstream, http, env):
        self._folder, self.upstream, self.http, self._env = Path(folder), upstream, http, _ON | env

    def start(self):
        began, arguments = time.monotonic(), ("--upstream", self.upstream, "--data-dir", self._folder)
        self.proxy = ProxyProcess(self._folder / "log", *arguments, env=self._env)
        self.start_seconds, self.process = time.monotonic() - began, psutil.Process(self.proxy.process.pid)

    def stop(self):
        self.process.terminate()
        self.proxy.process.wait()
        self.proxy.stop()

    def cpu_ms(self):
        return 1000 * sum(self.process.cpu_times()[:2])

    def memory_mb(self):
        """Of the proxy alone: the embedder is a process of its own."""
        return self.process.memory_info().rss >> 20

    def post(self, body, api="chat", user="ana", **headers):
        """Keywords become X- headers, for the upstream."""
        sent = {"Authorization": "Bearer sk-test", "Content-Type": "application/json", "X-Context-User": user}
        sent |= {f"X-{name}": str(value) for name, value in headers.items()}
        path = "chat/completions" if api == "chat" else "responses"
        return self.http.post(f"{self.proxy.url}/v1/{path}", data=body, headers=sent)

    async def send(self, body, api="chat", **headers):
        began = time.monotonic()
        async with self.post(body, api, **headers) as reply:
            answer, arrived = await reply.read(), float(reply.headers.get("X-Arrived", "nan"))
        return Result(reply.status, answer, 1000 * (arrived - began), 1000 * (time.monotonic() - began))


@contextlib.asynccontextmanager
async def running(**env):
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener, tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.upstream", str(listener.fileno())]
        upstream = subprocess.Popen(command, pass_fds=[listener.fileno()])  # noqa: ASYNC220
        try:
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
                rig = Rig(folder, f"http://127.0.0.1:{listener.getsockname()[1]}", http, env)
                rig.start()
                try:
                    yield rig
                finally:
                    rig.stop()
        finally:
            upstream.kill()
            upstream.wait()
