"""`/v1/models` over several providers."""

import asyncio

from proxy.errors import ProxyError
from proxy.http import JSON_TYPE, Connection
from proxy.providers.registry import Provider, Providers
from proxy.upstream.headers import credential_headers
from proxy.upstream.listings import model_entries
from proxy.upstream.probes import Reply, list_models
from proxy.wire.body import Json, serialise

# Open WebUI gives up after 10 s.
LIST_SECONDS = 5.0


async def merged_models(connection: Connection, providers: Providers) -> None:
    replies = await asyncio.gather(*(_list(connection, provider) for provider in providers.all))
    answers = dict(zip(providers.all, replies, strict=True))
    failed = {provider: reply for provider, reply in answers.items() if reply.failed}
    if len(failed) == len(answers):
        status = 401 if all(reply.status in (401, 403) for reply in replies) else 502
        causes = (reply.problem or f"{provider.name} answered {reply.status}." for provider, reply in failed.items())
        raise ProxyError(status, "upstream_failed", f"No provider listed its models. {' '.join(causes)}")
    models: dict[str, Json] = {}
    for provider, reply in answers.items():
        for entry in () if reply.failed else (*model_entries(reply.document), *_named_in_full(provider)):
            # A model is offered only by the provider that its requests would go to.
            if providers.serving(entry["id"]) is provider:
                models.setdefault(entry["id"].lower(), entry)
    missing = [(b"x-context-unavailable", ", ".join(provider.name for provider in failed).encode())] if failed else []
    await connection.respond(200, [JSON_TYPE, *missing], serialise({"object": "list", "data": list(models.values())}))


async def _list(connection: Connection, provider: Provider) -> Reply:
    credentials = credential_headers(provider.headers(connection.scope["headers"]))
    return await list_models(provider.upstream, credentials, LIST_SECONDS, connection.query)


def _named_in_full(provider: Provider) -> list[Json]:
    """Azure's deployments are in no list, and some providers have none."""
    names = (pattern for pattern in provider.settings.models if not set(pattern) & set("*?["))
    return [{"id": name, "object": "model", "created": 0, "owned_by": provider.name} for name in names]
