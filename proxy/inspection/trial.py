"""Sends requests through the same code as `contextfold serve`, and sees what goes upstream."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from starlette.types import Message

from proxy.errors import ProxyError
from proxy.exchange.report import Report
from proxy.http import JSON_TYPE, Connection
from proxy.memory.destination import memory_destination
from proxy.models.calls import ModelCalls
from proxy.models.route import chat_limit_field
from proxy.providers.models import merged_models
from proxy.server.generation import Generation
from proxy.server.services import Services
from proxy.settings.schema import Settings
from proxy.settings.storage import StorageSettings
from proxy.settings.team import AccessSettings
from proxy.upstream.window import Window
from proxy.vectors.service import Vectors
from proxy.wire.body import Json, serialise
from proxy.wire.chat import CHAT
from proxy.wire.reply import error_message, parse_reply

# They would spend tokens beyond the stated cost, or download a model.
_BACKGROUND = ("writer", "vectors", "memory")


@dataclass(frozen=True)
class Outcome:
    report: Report
    sent: bytes
    answer: str
    ran_out: bool  # the reply limit cut the answer short


class Trial:
    def __init__(self, settings: Settings, services: Services, key: str | None) -> None:
        self._settings, self.services = settings, services
        self._headers = [JSON_TYPE, *([(b"authorization", f"Bearer {key}".encode())] if key else [])]

    def destinations(self) -> list[str]:
        """Where a proxy with these settings sends text."""
        settings, note = self._settings, self.services.usage.note
        calls, vectors = ModelCalls(settings, note), Vectors(settings, self.services.database, note)
        return list(filter(None, (calls.describe(), memory_destination(settings), vectors.describe())))

    async def models(self) -> list[str]:
        await merged_models(self._connection(b"", written := bytearray()), self.services.providers)
        return [entry["id"] for entry in parse_reply(bytes(written))["data"]]

    async def window(self, model: str) -> Window | None:
        if configured := self._settings.rule_for(model).window:
            return Window(configured, "config")
        provider, tenant = self.services.providers.for_model(model), self._tenant()
        return await provider.discovery.find(model, tenant, provider.headers(self._headers), big=True)

    async def ask(self, model: str, messages: list[Json], reply_limit: int) -> Outcome:
        limit = chat_limit_field(self.services.providers.for_model(model).upstream.address)
        body = serialise({"model": model, "messages": messages, limit: reply_limit})
        generation = Generation(self._connection(body, written := bytearray()), self.services, CHAT)
        await generation.run()
        report = generation.report
        match parse_reply(bytes(written)):
            case {"choices": [{"message": dict(message)} as choice, *_]} if report.is_complete:
                answer = self.services.reader.read(CHAT, {"messages": [message | {"role": "assistant"}]}, "")
                text = answer.conversation.sent[0].text.rpartition("</think>")[2].strip()
                return Outcome(report, generation.sent, text, choice.get("finish_reason") == "length")
        cause = error_message(bytes(written)) or "The answer is not a chat completion. Check the upstream's URL."
        raise ProxyError(report.status, "upstream_failed", f"The request failed with status {report.status}: {cause}")

    def _tenant(self) -> str:
        return self.services.identities.caller(self._connection(b"", bytearray())).tenant

    def _connection(self, body: bytes, written: bytearray) -> Connection:
        inbox = asyncio.Queue[Message]()
        inbox.put_nowait({"type": "http.request", "body": body})

        async def send(message: Message) -> None:
            written.extend(message.get("body", b""))

        return Connection({"headers": self._headers, "query_string": b""}, inbox.get, send)


@contextlib.asynccontextmanager
async def open_trial(settings: Settings, key: str | None) -> AsyncIterator[Trial]:
    """With a database of its own, so that nothing of it stays. Whoever has the settings needs no client key."""
    with tempfile.TemporaryDirectory(prefix="contextfold-check-") as folder:
        changes = {name: getattr(settings, name).model_copy(update={"enabled": False}) for name in _BACKGROUND}
        access = AccessSettings(upstream_key=settings.access.upstream_key)
        changes |= {"data_dir": Path(folder), "storage": StorageSettings(), "access": access}
        services = Services(settings.model_copy(update=changes))
        async with services.running():
            yield Trial(settings, services, key)
