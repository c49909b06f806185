"""What `contextfold serve` prints when it starts."""

import asyncio
import ipaddress
import socket

from proxy.memory.destination import memory_destination
from proxy.providers.registry import Provider
from proxy.server.services import Services


async def greet(listener: socket.socket, services: Services) -> None:
    settings, (host, port) = services.settings, listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    shown = "127.0.0.1" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
    origin, access = f"http://{shown}:{port}", settings.access
    lines = [f"contextfold is ready. Base URL for your client: {origin}/v1", f"Data: {services.database.location}"]
    if access.keys:
        lines.append(f"Every call needs one of these clients' keys: {', '.join(access.keys)}.")
    if not address.is_loopback:
        lines.append(f"It listens on {host}, so other machines that reach this one can call it.")
        if not access.keys:
            lines.append(
                "Memories and usage need an API key: any long secret will do, but no placeholder like 'ollama'."
            )
    if not settings.enabled:
        lines.append("Folding is off (enabled = false): requests are only counted and relayed.")
    if settings.window:
        lines.append(f"Window: {settings.window:,} tokens, from the settings.")
    token = f"#token={services.identities.admin_token}" if address.is_loopback else " (it asks for a key)"
    lines.append(f"Dashboard: {origin}/dashboard{token}")
    lines.append(services.calls.describe())
    lines += filter(None, (memory_destination(settings), services.vectors.describe(), services.images.describe()))
    print("\n".join(lines), flush=True)
    print("\n".join(await asyncio.gather(*map(_describe, services.providers.all))), flush=True)


async def _describe(provider: Provider) -> str:
    patterns = provider.settings.models
    return ("" if "*" in patterns else f"For {', '.join(patterns)}: ") + await provider.discovery.describe()
