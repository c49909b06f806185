"""The proxy's end of a model's process.

Importing and loading a model holds the interpreter for up to seconds, and a thread of low priority can be put aside
while it holds it. In another process, neither stalls a stream, and a crash there costs no chat.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from typing import Any

from proxy.vectors.backend import Progress, Unavailable
from proxy.vectors.local.protocol import Call, Channel, Spec

_QUIET_LIBRARIES = {"TOKENIZERS_PARALLELISM": "false", "HF_HUB_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}


class ModelProcess:
    """Started by `run`, and again by the next `run` if it has died."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._child: _Child | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, method: str, progress: Progress) -> Any:
        """Replaces the process by a new one, which will "fetch" or "load" the model."""
        self.stop()
        with self._lock:
            if self._is_closed:
                raise Unavailable("contextfold is stopping")
            self._child = _Child(self._spec, progress)
        try:
            return self.call(method, self._spec, is_urgent=method == "load")
        except Unavailable:
            self.stop()
            raise

    def call(self, method: str, *arguments: object, is_urgent: bool) -> Any:
        if not (child := self._child):
            raise Unavailable("the model's process is not running")
        return child.ask(method, arguments, is_urgent).result()

    def stop(self) -> None:
        with self._lock:
            child, self._child = self._child, None
        if child:
            child.stop()

    def close(self) -> None:
        self._is_closed = True
        self.stop()


class _Child:
    def __init__(self, spec: Spec, progress: Progress) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("CONTEXTFOLD_")}
        ours = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": str(spec.threads)}
        offline = {} if spec.may_download else {"HF_HUB_OFFLINE": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "proxy.vectors.local.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_QUIET_LIBRARIES | inherited | ours | offline,
        )
        assert self._process.stdin and self._process.stdout
        self._channel = Channel(self._process.stdout, self._process.stdin)
        self._numbers, self._lock = itertools.count(), threading.Lock()
        self._waiting: dict[int, Future[Any]] = {}
        self._ending: str | None = None
        self._listener = threading.Thread(target=self._listen, args=(progress,), name="model-answers", daemon=True)
        self._listener.start()

    def ask(self, method: str, arguments: tuple[object, ...], is_urgent: bool) -> Future[Any]:
        call, answer = Call(next(self._numbers), method, arguments, is_urgent), Future[Any]()
        with self._lock:
            if self._ending:
                raise Unavailable(self._ending)
            self._waiting[call.number] = answer
        self._channel.send(call)
        return answer

    def stop(self) -> None:
        self._process.kill()
        self._listener.join()

    def _listen(self, progress: Progress) -> None:
        with contextlib.suppress(OSError), self._process:
            for number, value in self._channel.received():
                if number is None:
                    progress(value)
                elif isinstance(value, Unavailable):
                    self._waiting.pop(number).set_exception(value)
                else:
                    self._waiting.pop(number).set_result(value)
        with self._lock:
            self._ending = f"the model's process ended with status {self._process.wait()}"
        for answer in self._waiting.values():
            answer.set_exception(Unavailable(self._ending))
