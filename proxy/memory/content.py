"""What a memory's text may be, and what can be told from it."""

import re
import unicodedata

from proxy.errors import bad_request
from proxy.store.memories import Entry, Origin
from proxy.store.memory_changes import new_id
from proxy.text import signs
from proxy.text.cues import Cue, marked_sentences
from proxy.text.secrets import holds_secret

_UNSTORABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u200b\ufeff\ud800-\udfff]")


def tidied(text: str) -> str:
    """One line, with no character that a database refuses or a terminal obeys."""
    return " ".join(unicodedata.normalize("NFC", _UNSTORABLE.sub("", text)).split())


def checked(text: str, max_characters: int) -> str:
    if len(text) > max_characters:
        message = f"A memory can have {max_characters:,} characters (memory.max_characters), not {len(text):,}."
        raise bad_request(message, "content")
    if not (content := tidied(text)):
        raise bad_request("A memory cannot be empty.", "content")
    if holds_secret(content):
        raise bad_request("This looks like a password, key or card number, and those are never stored.", "content")
    return content


def is_standing(content: str) -> bool:
    return signs.has("standing", content) or any(Cue.RULE in marked.cues for marked in marked_sentences(content))


def new_entry(content: str, source: Origin, when: float, standing: bool | None = None) -> Entry:
    minute = int(when) // 60 * 60
    return Entry(new_id(), content, is_standing(content) if standing is None else standing, source, minute, minute)
