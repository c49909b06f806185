"""Memory as the proxy uses it."""

import asyncio
from functools import partial

from proxy.access.identity import Caller
from proxy.exchange.activity import Note
from proxy.exchange.exchange import Exchange
from proxy.folding.aids import Source
from proxy.memory.learner import Learner
from proxy.memory.library import Library
from proxy.memory.recall import Recall
from proxy.memory.turns import is_idle, is_users_turn
from proxy.models.calls import ModelCalls
from proxy.settings.schema import Settings
from proxy.store.database import Database
from proxy.vectors.service import Vectors


class Memory:
    def __init__(self, settings: Settings, database: Database, calls: ModelCalls, vectors: Vectors, note: Note) -> None:
        self._settings, self._writer, self._calls = settings.memory, settings.writer, calls
        self.library = Library(settings, database, vectors, note)
        self._learner = Learner(self.library, settings.writer.timeout)

    def source(self, exchange: Exchange) -> Source | None:
        """Called on the event loop for each request, so it must be quick."""
        if not self._applies(exchange) or self.library.shelves.is_known_empty(exchange.caller.owner):
            return None
        return Recall(self.library, exchange)

    def after(self, exchange: Exchange) -> None:
        """Called on the event loop after each accepted request, so it must be quick."""
        if not self._applies(exchange):
            return
        caller, conversation, chat = exchange.caller, exchange.request.conversation, exchange.scope.conversation
        if self.library.shelves.needs_vectors(caller.owner):
            self.embed_later(caller)
        if not exchange.client.is_temporary and is_users_turn(conversation) and not is_idle(conversation):
            helper = self._calls.helper(exchange, self._settings, self._writer) if self._settings.learn else None
            key = "memory", caller.owner, chat, conversation.items[-1].fingerprint
            self._calls.spawn(key, partial(self._learner.read, caller, chat, conversation, helper))

    def embed_later(self, caller: Caller) -> None:
        """Called on the event loop. Gives a user's memories the vectors that they lack."""

        async def embed() -> None:
            while await asyncio.to_thread(self.library.shelves.embed_some, caller):
                pass

        if self.library.vectors.model:
            self._calls.spawn(("memory", caller.owner, "vectors"), embed)

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""
        self._calls.cancel(lambda key: isinstance(key, tuple) and key[:2] == ("memory", owner))
        self.library.shelves.forget(owner)

    def _applies(self, exchange: Exchange) -> bool:
        caller, client = exchange.caller, exchange.client
        is_allowed = self._settings.enabled and caller.user is not None and caller.may_remember
        return is_allowed and client.wants_memory and not client.is_task
