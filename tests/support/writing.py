"""A stand-in writer of summaries, and chats that go on."""

import json
import re

from sqlalchemy import select

from proxy.store.tables.summaries import summaries
from support.histories import assistant, chatter, user
from support.proxy import wait_for

GIST = "Overall the baker admired the garden."
WRITING = {"writer": {"backoff": 0.01}, "summaries": {"spend_share": 10}, "memory": {"enabled": False}}


class Writer:
    """Answers the provider's summary calls. `answer` is a text, or `async (request, seen) -> response | text`."""

    def __init__(self, provider, answer=GIST):
        self._provider, self.answer, self.calls = provider, answer, []
        provider.script = self._script

    @property
    def sources(self):
        return [re.search(r"<folded_record>\n(.*)\n</folded_record>", call.text, re.S)[1] for call in self.calls]

    @property
    def forwarded(self):
        return [seen for seen in self._provider.seen if "<folded_record>" not in seen.text]

    async def _script(self, request, seen):
        if "<folded_record>" not in seen.text:
            return None
        self.calls.append(seen)
        answer = await self.answer(request, seen) if callable(self.answer) else self.answer
        if isinstance(answer, str) and (letters := re.findall(r"^Message (\w):$", seen.text, re.M)):
            answer = json.dumps(dict.fromkeys(letters, answer))
        return await self._provider.reply(request, seen, answer) if isinstance(answer, str) else answer


def settle(proxy):
    """Waits until the work that follows the last reply is done."""
    proxy.http.get("/v1/models")
    wait_for(lambda: not proxy.services.calls.status()["queued"])


def go_on(proxy, history, headers=None, send="chat"):
    """Two turns in a row, after which summaries are due. Returns the history with both."""
    history = [*history, user("Go on.")]
    getattr(proxy, send)(history, headers)
    history += [assistant("Noted."), user("And then?")]
    getattr(proxy, send)(history, headers)
    settle(proxy)
    return [*history, assistant("Noted.")]


def refold(proxy, history, headers=None):
    """A turn that needs a new fold."""
    return proxy.chat([*history, *chatter(2000, "more"), user("Thanks.")], headers)


def stored(proxy):
    return proxy.services.database.run(lambda connection: connection.scalars(select(summaries.c.text)).all())
