"""A scripted model for memory's own calls, and a user who chats and calls /v1/memories."""

import asyncio
import json
import re

from support.histories import user
from support.proxy import wait_for

KINDS = {"NEW WORDS": "memories", "NEW 1": "decisions", "TO FORGET": "notes", "GROUP 1": "summaries"}


def fact(quote, memory=None, kind="fact"):
    return {"quote": quote, "memory": memory or quote, "kind": kind}


def decision(action, *old, new=1, text=""):
    return {"new": new, "action": action, "old": list(old), "text": text}


class Model:
    """`answers[field]` is the list to answer with, or the whole text. By default the new words are one fact."""

    def __init__(self, provider):
        self.provider, self.calls, self.answers, self.is_held = provider, [], {}, False
        provider.script = self._answer

    @property
    def asked(self):
        return [field for field, _ in self.calls]

    @property
    def chat(self):
        """The last request that was a client's."""
        return next(seen for seen in reversed(self.provider.seen) if not self._field(seen))

    def _field(self, seen):
        is_own = len(seen.items) == 1 and "Answer with JSON only" in seen.text
        return next((field for mark, field in KINDS.items() if is_own and f"\n{mark}: " in seen.text), None)

    async def _answer(self, request, seen):
        if not (field := self._field(seen)):
            return None
        self.calls.append((field, seen))
        while self.is_held:  # noqa: ASYNC110 (set from another thread)
            await asyncio.sleep(0.01)
        default = [decision("new")] if field == "decisions" else []
        if field == "memories":
            default = [fact(json.loads(re.findall(r"NEW WORDS: (.*)", seen.text)[-1]))]
        answer = self.answers.get(field, default)
        return await self.provider.reply(
            request, seen, answer if isinstance(answer, str) else json.dumps({field: answer})
        )


class Person:
    def __init__(self, proxy, name="ann", patience=60, **headers):
        self.proxy, self._patience, self.headers = proxy, patience, {"X-Context-User": name, **headers}

    def call(self, method, path="", body=None, **params):
        return self.proxy.http.request(method, f"/v1/memories{path}", headers=self.headers, json=body, params=params)

    def add(self, content, **fields):
        return self.call("POST", body={"content": content, **fields}).raise_for_status().json()["id"]

    def listed(self, **params):
        return self.call("GET", **params).raise_for_status().json()["data"]

    def contents(self, **params):
        return [memory["content"] for memory in self.listed(**params)]

    def history(self, memory_id):
        return [wording["content"] for wording in self.call("GET", f"/{memory_id}/history").json()["data"]]

    def send(self, messages, api="chat", **headers):
        messages = [user(messages)] if isinstance(messages, str) else messages
        return getattr(self.proxy, api)(messages, self.headers | headers).raise_for_status()

    def say(self, messages, api="chat", **headers):
        """Sends a turn, and waits until it has been read."""
        reply = self.send(messages, api, **headers)
        self.settle()
        return reply

    def settle(self):
        # Background work starts just after the reply, so an idle queue counts only when it is seen twice.
        for _ in range(2):
            wait_for(lambda: self.proxy.services.calls.status()["queued"] == 0, self._patience)
            self.proxy.http.get("/health")
