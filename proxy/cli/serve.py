"""`contextfold serve`."""

import asyncio
import gc
import ipaddress
import logging
import socket
import sys
from argparse import Namespace

import uvicorn

from proxy.cli.failure import Failure
from proxy.cli.options import settings_from
from proxy.providers.exposure import check_exposure
from proxy.server.app import App
from proxy.server.services import Services
from proxy.settings.schema import Settings
from proxy.tokens.text import O200K

_BACKLOG = 4096
# uvicorn's words for a stream that we cut on purpose, and for a WebSocket that we answer with 426.
_EXPECTED = ("ASGI callable returned without", "Unsupported upgrade", "No supported WebSocket")


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    _set_up_logging(settings)
    try:
        check_exposure(settings)
        listener = _listen(settings)
        services = Services(settings)
    except ValueError as error:
        raise Failure(str(error)) from error
    O200K.count("loads the vocabulary")
    config = uvicorn.Config(
        App(services),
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
    )
    # Start-up objects live for ever, and planning threads should hand the interpreter back quickly.
    gc.freeze()
    sys.setswitchinterval(0.001)
    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(_serve(uvicorn.Server(config), listener, services))


async def _serve(server: uvicorn.Server, listener: socket.socket, services: Services) -> None:
    greeting = asyncio.create_task(_greet(listener, services))
    try:
        await server.serve([listener])
    finally:
        greeting.cancel()


def _set_up_logging(settings: Settings) -> None:
    # Libraries stay at "warning": their debug lines quote headers and text.
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("proxy").setLevel(settings.log_level.upper())
    logging.getLogger("uvicorn.error").addFilter(lambda record: not str(record.msg).startswith(_EXPECTED))


def _listen(settings: Settings) -> socket.socket:
    host = settings.host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        where = f"{settings.host} port {settings.port}"
        raise Failure(f"cannot listen on {where}: {error.strerror}. Choose another --port or --host.") from error


async def _greet(listener: socket.socket, services: Services) -> None:
    settings, (host, port) = services.settings, listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    shown = "127.0.0.1" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
    lines = [f"contextfold is ready. Base URL for your client: http://{shown}:{port}/v1"]
    lines.append(f"Data: {services.database.location}")
    if not address.is_loopback:
        lines.append(f"It listens on {host}, so other machines that reach this one can call it.")
    if not settings.enabled:
        lines.append("Folding is off (enabled = false): requests are only counted and relayed.")
    if settings.window:
        lines.append(f"Window: {settings.window:,} tokens, from the settings.")
    if address.is_loopback:
        lines.append(f"Dashboard: http://{shown}:{port}/dashboard#token={services.identities.admin_token}")
    lines += filter(None, (services.calls.describe(), services.vectors.describe()))
    print("\n".join(lines), flush=True)
    for provider in services.providers.all:
        print(await provider.discovery.describe(), flush=True)
