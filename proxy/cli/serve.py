"""`contextfold serve`."""

import asyncio
import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import uvicorn
from uvicorn.supervisors import Multiprocess

from proxy.cli.failure import Failure
from proxy.cli.greeting import greet
from proxy.cli.options import settings_from
from proxy.providers.exposure import check_exposure
from proxy.server.app import App
from proxy.server.protocol import PatientProtocol
from proxy.server.services import Services
from proxy.settings.schema import Settings
from proxy.tokens.text import O200K

log = logging.getLogger(__name__)

_BACKLOG = 4096
# For the last writes, once the streams have ended or been cut.
_CLOSING_SECONDS = 15
# uvicorn's words for a stream that we cut on purpose, and for a WebSocket that we answer with 426.
_EXPECTED = ("ASGI callable returned without", "Unsupported upgrade", "No supported WebSocket")


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    _set_up_process(settings)
    try:
        check_exposure(settings)
        listener = _listen(settings)
        services = Services(settings)
    except ValueError as error:
        raise Failure(str(error)) from error
    if settings.workers > 1:
        asyncio.run(_greet_and_close(listener, services))
        _Workers(_config(partial(_worker, settings), settings), [listener]).run()
        return
    app = _warmed_up(services)
    config = _config(lambda: app, settings)
    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(_serve(uvicorn.Server(config), listener, services))


class _Workers(Multiprocess):
    def terminate_all(self) -> None:
        # Left open here, the port would take connections that no worker will answer.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def _config(factory: Callable[[], App], settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=settings.workers,
        http=cast(Any, partial(PatientProtocol, patience=settings.timeouts.client)),
        ws="none",
        interface="asgi3",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        backlog=_BACKLOG,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=round(settings.timeouts.shutdown),
        timeout_worker_healthcheck=60,
    )


def _worker(settings: Settings) -> App:
    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            signal.raise_signal(signal.SIGTERM)

    _set_up_process(settings)
    threading.Thread(target=stop_with_parent, daemon=True).start()
    return _warmed_up(Services(settings))


def _warmed_up(services: Services) -> App:
    O200K.count("loads the vocabulary")
    app = App(services, on_closing=_limit_closing)
    # Start-up objects live for ever, and planning threads should hand the interpreter back quickly.
    gc.freeze()
    sys.setswitchinterval(0.001)
    return app


def _limit_closing() -> None:
    def give_up() -> None:
        log.error("Background work did not end within %d s. Stopping without it.", _CLOSING_SECONDS)
        os._exit(1)

    timer = threading.Timer(_CLOSING_SECONDS, give_up)
    timer.daemon = True
    timer.start()


async def _serve(server: uvicorn.Server, listener: socket.socket, services: Services) -> None:
    greeting = asyncio.create_task(greet(listener, services))
    try:
        await server.serve([listener])
    finally:
        greeting.cancel()


async def _greet_and_close(listener: socket.socket, services: Services) -> None:
    await greet(listener, services)
    await services.providers.aclose()
    services.database.close()


def _set_up_process(settings: Settings) -> None:
    # Libraries stay at "warning": their debug lines quote headers and text.
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("proxy").setLevel(settings.log_level.upper())
    logging.getLogger("uvicorn.error").addFilter(lambda record: not str(record.msg).startswith(_EXPECTED))
    # Each stream takes two sockets, and macOS starts a process with 256.
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, 10_240 if hard == resource.RLIM_INFINITY else hard), hard)
        )


def _listen(settings: Settings) -> socket.socket:
    host = settings.host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        where = f"{settings.host} port {settings.port}"
        raise Failure(f"cannot listen on {where}: {error.strerror}. Choose another --port or --host.") from error
