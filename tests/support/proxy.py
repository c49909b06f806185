"""The proxy on a real socket: in a thread for most tests, and as the real command where a test needs a process."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import uvicorn

from proxy.server.app import App
from proxy.server.services import Services
from proxy.settings.schema import Settings

COMMAND = str(Path(sys.executable).with_name("contextfold"))
KEY = "sk-test"
# A test that wants a model's help turns it on, so that the provider otherwise sees only the test's requests.
QUIET = {"writer": {"enabled": False}, "vectors": {"enabled": False}}


def wait_for(condition, seconds=20):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


class Calling:
    def _connect(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        headers = {"Authorization": f"Bearer {KEY}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)

    def post(self, path, body, headers=None):
        headers = {"Content-Type": "application/json", **(headers or {})}
        return self.http.post(path, content=json.dumps(body), headers=headers)

    def chat(self, messages, headers=None, **fields):
        return self.post("/v1/chat/completions", {"model": "model", "messages": messages, **fields}, headers)

    def responses(self, items, headers=None, **fields):
        return self.post("/v1/responses", {"model": "model", "input": items, **fields}, headers)


class Proxy(Calling):
    def __init__(self, **settings):
        self.services = Services(Settings(**QUIET | settings))
        listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        config = uvicorn.Config(App(self.services), ws="none", log_config=None, timeout_graceful_shutdown=1)
        config.server_header = config.date_header = False
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._connect(listener.getsockname()[1])
        self._thread.start()
        wait_for(lambda: self._server.started)

    def stop(self):
        self.http.close()
        self._server.should_exit = True
        self._thread.join(20)


class ProxyProcess(Calling):
    """`contextfold serve`. Its output is in `log`, and `process` can be signalled."""

    def __init__(self, log_path, *arguments, env=None):
        self._log_path = log_path
        quiet = {"CONTEXTFOLD_WRITER__ENABLED": "false", "CONTEXTFOLD_VECTORS__ENABLED": "false"}
        with log_path.open("wb") as log:
            command = [COMMAND, "serve", "--port", "0", *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | quiet | (env or {}))
        try:
            wait_for(lambda: "Base URL" in self.log or self.process.poll() is not None, 90)
        except AssertionError:
            self.process.kill()
            raise
        assert self.process.poll() is None, self.log
        self._connect(int(re.search(r"Base URL.*:(\d+)/v1", self.log)[1]))

    @property
    def log(self):
        return self._log_path.read_text()

    def stop(self):
        self.http.close()
        self.process.kill()
        self.process.wait()
