"""Database writes that happen beside a request, not in its way."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec

log = logging.getLogger(__name__)
Arguments = ParamSpec("Arguments")


class Writer:
    """One thread, so writes land in the order in which they were asked for."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "writer")

    def submit(
        self, write: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[object]:
        future = self._thread.submit(write, *args, **kwargs)
        future.add_done_callback(_report)
        return future

    def close(self) -> None:
        self._thread.shutdown()


def _report(done: Future[object]) -> None:
    if error := done.exception():
        log.error("A background write failed.", exc_info=error)
