"""Drives a running proxy's own model calls from a test."""

import asyncio

from proxy.models.calls import CallFailed, Job
from support.histories import user


class Driver:
    """Makes one real request, and then calls models on its caller's behalf."""

    def __init__(self, proxy, api="chat", headers=None, **fields):
        self.calls, self.notes = proxy.services.calls, []
        self.calls._note = self.notes.append
        foreground = self.calls.foreground

        def watched(exchange):
            self.exchange, self._loop = exchange, asyncio.get_running_loop()
            return foreground(exchange)

        self.calls.foreground = watched
        getattr(proxy, api)([user("Hello.")], headers, **fields)
        del self.calls.foreground
        self._writer = proxy.services.settings.writer

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def start(self, prompt="Own call.", max_tokens=50, **fields):
        """A future of the answer, or of the failure's code."""

        async def call():
            try:
                helper = self.calls.helper(self.exchange, self._writer)
                return await helper.complete(Job("summary", prompt, max_tokens, **fields))
            except CallFailed as failure:
                return failure.code

        return self.run(call())

    def ask(self, *arguments, **fields):
        return self.start(*arguments, **fields).result(30)
