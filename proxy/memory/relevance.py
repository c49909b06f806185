"""Which memories a turn needs, and which of those its prompt holds already."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from proxy.conversation.history import Conversation
from proxy.conversation.items import Kind
from proxy.conversation.layout import Layout
from proxy.memory.shelf import Shelf
from proxy.planner.query import query_of
from proxy.settings.memory import MemorySettings
from proxy.store.memories import Entry
from proxy.text import signs
from proxy.vectors.service import Vectors
from proxy.wire.request import Request

_WORDS = 0.2
# A memory that scores less than this share of the best is left out.
_OF_BEST = 0.5
_ABOUT_ME = 40
_EDGE = 200


def relevant(shelf: Shelf, conversation: Conversation, vectors: Vectors, settings: MemorySettings) -> list[Entry]:
    """Best first. A tool loop keeps to the user's request, so that what a tool prints cannot call up memories."""
    if (request := conversation.request) is None:
        return []
    query = query_of(Conversation(conversation.items[max(request - 2, 0) : request + 1]))
    vector = vectors.query(query.text) if vectors.knows(query.text) else None
    matches = shelf.search(query.weights, vector, _WORDS, settings.recall_similarity, settings.recall_count)
    scores = [match.words + match.meaning for match in matches]
    found = [match.entry for match, score in zip(matches, scores, strict=True) if score >= _OF_BEST * scores[0]]
    asks_for_all = query.asks and signs.has("about_me", conversation.items[request].text[-_EDGE:])
    return [*found, *shelf.newest()[:_ABOUT_ME]] if asks_for_all else found


class Prompt:
    """What the model will read of the user's and the system's words."""

    def __init__(self, request: Request, layout: Layout) -> None:
        conversation, fold = request.conversation, layout.fold
        clipped = {clip.position for clip in fold.clips} if fold else ()
        sent = enumerate(conversation.items[fold.cut if fold else 0 :], fold.cut if fold else 0)
        self._said = [item for at, item in sent if item.kind is Kind.USER and at not in clipped]
        self._system = [*filter(None, [request.instructions]), *(conversation.sent[at] for at in conversation.system)]
        self._layout = layout

    def lacking(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        return (entry for entry in entries if entry.message not in self._messages and not self._states(entry.content))

    @cached_property
    def _messages(self) -> set[bytes]:
        return {item.fingerprint for item in self._said}

    @cached_property
    def _text(self) -> str:
        texts = (part.text for parts in (self._system, self._said, self._layout.excerpts()) for part in parts)
        return "\n".join(("", *texts, ""))

    def _states(self, content: str) -> bool:
        """As a sentence or a list item of its own: "Is it true that I am vegan?" does not say so."""
        text, words = self._text, content.rstrip(".!。")
        if (at := text.find(words)) < 0:
            return False
        before, after = text[max(at - 8, 0) : at].rstrip(" ")[-1:], text[at + len(words)]
        return before in "\n.!?。-*:]…" and after in "\n.!。"
