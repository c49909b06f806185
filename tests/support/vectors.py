"""Small tools for tests of the vector service."""

import asyncio
import threading

from sqlalchemy import select

from proxy.access.identity import Caller
from proxy.store.tables.vectors import vectors as table
from support.proxy import wait_for

ANNA, BEN = Caller("tenant", "anna", "owner-a"), Caller("tenant", "ben", "owner-b")


def settle(vectors):
    wait_for(lambda: not vectors.status()["waiting"], 120)


def has(vectors, *texts, caller=ANNA):
    return [vector is not None for vector in vectors.cached(caller.owner, texts)]


def rows(database, **where):
    return database.run(lambda connection: connection.execute(select(table).filter_by(**where)).all())


class Gate:
    """A script for `Embeddings` that holds each request with this text in it until `open` is called."""

    def __init__(self, text):
        self._text, self._reached, self._opened = text, threading.Event(), threading.Event()
        self.open = self._opened.set

    def wait_until_reached(self):
        assert self._reached.wait(20)

    async def __call__(self, request, body):
        if self._text in body["input"]:
            self._reached.set()
            await asyncio.to_thread(self._opened.wait, 20)
