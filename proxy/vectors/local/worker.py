"""A model's process. One thread answers waiting requests, and one of low priority does the rest."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

from proxy.vectors.backend import Refused, Unavailable
from proxy.vectors.local.files import onnx_files
from proxy.vectors.local.protocol import Answer, Call, Channel, Spec

_NICENESS = 5


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._model: Any = None

    def fetch(self, spec: Spec) -> None:
        onnx_files(spec, self._progress)

    def load(self, spec: Spec) -> bool:
        """Returns whether the model sees images."""
        if spec.kind == "onnx":
            from proxy.vectors.local.onnx_model import OnnxModel

            self._model = OnnxModel(*onnx_files(spec, self._progress), spec.threads)
        else:
            from proxy.vectors.local.torch_models import CrossEncoderModel, SentenceModel

            self._model = (CrossEncoderModel if spec.kind == "cross-encoder" else SentenceModel)(spec, self._progress)
        return bool(self._model.sees_images)

    def answer(self, call: Call) -> None:
        try:
            value = getattr(self._model or self, call.method)(*call.arguments)
        except Unavailable as error:
            value = error
        except Exception as error:
            # Once the model is loaded, a message could quote someone's text.
            reason = str(error).strip().partition("\n")[0][:300]
            value = Refused(type(error).__name__) if self._model else Unavailable(reason or type(error).__name__)
        self._channel.send(Answer(call.number, value))

    def _progress(self, line: str) -> None:
        self._channel.send(Answer(None, line))


def _give_way() -> None:
    # Only Linux gives each thread a priority of its own.
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), max(_NICENESS, os.nice(0)))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    channel = Channel(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what libraries print must not land among the answers
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which is reported as leaked when we are killed
    worker = _Worker(channel)
    urgent, background = ThreadPoolExecutor(1), ThreadPoolExecutor(1, initializer=_give_way)
    for call in channel.received():
        (urgent if call.is_urgent else background).submit(worker.answer, call)
    os._exit(0)  # the proxy has gone, so no download is waited for


if __name__ == "__main__":
    main()
