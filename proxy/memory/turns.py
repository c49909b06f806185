"""A user's turn, as it is read for memories."""

import hashlib
from typing import NamedTuple

from proxy.conversation.history import Conversation, is_typed
from proxy.conversation.items import Item, Kind, per_item
from proxy.memory.speech import Speech, own_words, speech_in, without_secrets
from proxy.settings.memory import MemorySettings
from proxy.text import signs
from proxy.text.wording import normalised

_CONTEXT_CHARACTERS = 300
_IDLE = object()


class Turn(NamedTuple):
    key: bytes
    message: bytes  # its fingerprint
    speech: Speech
    earlier: tuple[tuple[Kind, str], ...]  # the messages before it, shortened


def is_users_turn(conversation: Conversation) -> bool:
    """False for the steps of a tool loop."""
    request = conversation.request
    return request is not None and all(item.kind in (Kind.USER, Kind.OTHER) for item in conversation.items[request:])


def is_idle(conversation: Conversation) -> bool:
    """Whether this is a lone message that was found to say nothing when it was sent before."""
    return len(conversation) == 1 and _IDLE in conversation.items[0].memo


def recent_turns(conversation: Conversation, chat: str, settings: MemorySettings) -> list[tuple[Turn, bool]]:
    """The last turns that say something, oldest first, each with whether it is the newest."""
    spoken = _last_spoken(conversation, 2 * settings.context_messages)
    opening = next((item for item in conversation.items if is_typed(item)), None)
    typed = [item for item in (opening, *spoken) if item and item.kind is Kind.USER]
    is_play = any(_is_role_play(item, settings.paste_characters) for item in typed)
    turns = []
    for at in range(max(len(spoken) - settings.context_messages, 0), len(spoken)):
        if spoken[at].kind is Kind.USER and (turn := _turn(spoken[:at], spoken[at], chat, settings)):
            speech = turn.speech._replace(statements=()) if is_play else turn.speech
            if any(speech):
                turns.append((turn._replace(speech=speech), at == len(spoken) - 1))
    if not turns and len(conversation) == 1:
        conversation.items[0].memo[_IDLE] = True
    return turns


def _last_spoken(conversation: Conversation, count: int) -> list[Item]:
    spoken: list[Item] = []
    for item in reversed(conversation.items):
        if is_typed(item) or (item.kind is Kind.MODEL and item.text and not (item.calls or item.reasoning)):
            spoken.append(item)
            if len(spoken) == count:
                break
    return spoken[::-1]


def _turn(before: list[Item], item: Item, chat: str, settings: MemorySettings) -> Turn | None:
    limit = settings.paste_characters
    is_answer = bool(before) and before[-1].kind is Kind.MODEL and before[-1].text.rstrip()[-1:] in ("?", "？", "؟")
    if not any(speech := _speech(item, limit, is_answer)):
        return None
    # Not the running hash: clients rewrite answers and attached documents, and drop old messages.
    previous = next((_own(other, limit) for other in reversed(before) if other.kind is Kind.USER), chat)
    key = hashlib.blake2b(ascii((normalised(previous), normalised(_own(item, limit)))).encode(), digest_size=16)
    context = before[max(len(before) - settings.context_messages + 1, 0) :]
    earlier = tuple((other.kind, text) for other in context if (text := _shortened(other, limit)))
    return Turn(key.digest(), item.fingerprint, speech, earlier)


@per_item
def _own(item: Item, paste_characters: int) -> str:
    return own_words(item.text, paste_characters)


@per_item
def _speech(item: Item, paste_characters: int, is_answer: bool) -> Speech:
    return speech_in(_own(item, paste_characters), is_answer=is_answer)


@per_item
def _is_role_play(item: Item, paste_characters: int) -> bool:
    return signs.has("role_play", _own(item, paste_characters))


@per_item
def _shortened(item: Item, paste_characters: int) -> str:
    """The start of the user's words, or the end of an answer, where its question is."""
    if item.kind is Kind.USER:
        return without_secrets(_own(item, paste_characters))[:_CONTEXT_CHARACTERS]
    return without_secrets(item.text[-_CONTEXT_CHARACTERS:])
