"""Reading usage records back, and making some that no request is needed for."""

import time

import msgspec

from proxy.exchange.activity import Activity
from proxy.exchange.report import Report
from proxy.store.scope import Scope
from proxy.store.usage_sample import Figures, Sample
from support.proxy import KEY, wait_for

_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_PIXEL}"}}
_FIGURES = Figures(
    "chat", "model", 200, "completed", "passthrough", (), (10, 0, 0, 0, 90, 0, 0, 0, 0), 100, False, (1, 0, 0), 4096,
    "upstream", (110, 50, 7), 0.001, None, 0.5, False, 1, [(0, 1, 90)], (1,),
)  # fmt: skip


def admin(proxy):
    return {"Authorization": f"Bearer {proxy.services.identities.admin_token}"}


def caller_of(proxy, user=None):
    identities = proxy.services.identities
    return identities.named(identities.tenant_of(KEY), user)


def read(proxy, path, headers=None, **query):
    answer = proxy.http.get(f"/v1/context/{path}", headers=headers, params=query)
    assert answer.status_code == 200, answer.text
    return answer.json()


def _same_caller(reply):
    return [pair for pair in reply.request.headers.raw if pair[0].lower() in (b"authorization", b"x-context-user")]


def record_of(proxy, reply):
    """A request is recorded just after its reply has gone out."""
    path, headers = f"requests/{reply.headers['X-Context-Request-Id']}", _same_caller(reply)
    wait_for(lambda: proxy.http.get(f"/v1/context/{path}", headers=headers).status_code == 200)
    return read(proxy, path, headers)


def conversation_of(proxy, reply, **query):
    return read(proxy, f"conversations/{record_of(proxy, reply)['conversation']}", _same_caller(reply), **query)


def note(proxy, reply, *what, **numbers):
    """Reports background work for the conversation of a reply."""
    caller = caller_of(proxy, reply.request.headers.get("x-context-user"))
    conversation = reply.headers["X-Context-Conversation"]
    proxy.services.usage.note(Activity(caller, conversation, *what, **numbers))
    return Scope(caller.owner, conversation)


def sample(owner, conversation="conv_1", at=None, **figures):
    figures = msgspec.structs.replace(_FIGURES, **figures)
    return Sample(Report().request_id, owner, conversation, at or time.time(), False, figures)
