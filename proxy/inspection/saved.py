"""Finds the request in a file that a user has saved."""

import json
from typing import Any

from proxy.errors import bad_request
from proxy.wire.api import Api
from proxy.wire.body import Json
from proxy.wire.chat import CHAT
from proxy.wire.responses import RESPONSES

_EXPECTED = 'a request with "messages" or "input", a list of messages, or one chat exported from Open WebUI'


def read_saved(data: bytes) -> tuple[Api, Json]:
    try:
        return _request_in(json.loads(data))
    except UnicodeError as error:
        raise bad_request("it is not text in UTF-8 or UTF-16. Save it as UTF-8") from error
    except json.JSONDecodeError as error:
        cause = "it holds more than one value" if error.msg == "Extra data" else error.msg.removesuffix(" at")
        raise bad_request(f"it is not valid JSON: {cause} at line {error.lineno}, column {error.colno}") from error
    except (ValueError, RecursionError) as error:
        raise bad_request(f"its JSON cannot be read: {error}") from error


def _request_in(saved: Any) -> tuple[Api, Json]:
    match saved:
        case {"messages": _}:
            return CHAT, saved
        case {"input": _}:
            return RESPONSES, saved
        case {"body": body}:  # a line of a batch file, or a logged call
            return _request_in(json.loads(body) if isinstance(body, str) else body)
        case {"chat": {"history": {"messages": dict(messages), "currentId": str(newest)}}}:
            return CHAT, {"messages": _branch(messages, newest)}
        case [{"chat": _} as chat]:
            return _request_in(chat)
        case [{"chat": _}, *others]:
            raise bad_request(f"it holds {len(others) + 1} chats. Export one of them by itself")
        case [dict(), *_] if all(isinstance(entry, dict) and entry.keys() & {"role", "type"} for entry in saved):
            has_items = any("type" in entry for entry in saved)
            return (RESPONSES, {"input": saved}) if has_items else (CHAT, {"messages": saved})
    raise bad_request(f"it must hold {_EXPECTED}")


def _branch(messages: Json, newest: str) -> list[Json]:
    """Open WebUI keeps every edit and retry in a tree. This is the branch on show, up to its last question."""
    branch: list[Json] = []
    message = messages.pop(newest, None)
    while isinstance(message, dict):
        if branch or message.get("role") == "user":
            branch.append({"role": message.get("role"), "content": message.get("content")})
        message = messages.pop(str(message.get("parentId")), None)
    return branch[::-1]
