"""What the newest turn is about, as weighted search terms."""

from dataclasses import dataclass

from proxy.conversation.history import Conversation
from proxy.conversation.items import Item, Kind, per_item, transcript
from proxy.planner.steps import trouble
from proxy.text.code import identifiers
from proxy.text.cues import question_share, values
from proxy.text.terms import term_ids

# A long message states its question at one end; the middle is what was pasted.
_EDGE_CHARS = 400
# With no name and fewer terms than this, a question leans on the turn before it.
_OWN_SUBJECT, _SELF_CONTAINED = 2, 3
_EARLIER_WEIGHT = 0.4
_TROUBLE_LINES = 5


@dataclass(frozen=True)
class Query:
    text: str
    weights: dict[int, float]
    asks: float  # the share of it that is a question
    in_step: bool = False
    names: tuple[str, ...] = ()  # what a tool step mentions


def query_of(conversation: Conversation) -> Query:
    items, newest = conversation.items, conversation.newest
    request = conversation.request
    asked = _edges(items[request].text) if request is not None else ""
    if items[newest].kind is Kind.USER:
        earlier = items[max(request - 2, 0) : request] if request is not None else []
        return _question(asked, " ".join(_edges(item.text) for item in earlier if not item.from_tool))
    step = "\n".join(_said_in_step(items[at]) for at in conversation.unit_at(newest))
    weights = dict.fromkeys(term_ids(asked), _EARLIER_WEIGHT) | dict.fromkeys(term_ids(step), 1.0)
    return Query(step, weights, 0, True, tuple(dict.fromkeys(identifiers(step))))


def _question(asked: str, earlier: str) -> Query:
    weights, asks = dict.fromkeys(term_ids(asked), 1.0), question_share(asked)
    if len(weights) >= _SELF_CONTAINED or values(asked):
        return Query(asked, weights, asks)
    borrowed = dict.fromkeys(term_ids(earlier))
    weight = min(_EARLIER_WEIGHT, _SELF_CONTAINED / max(len(borrowed), 1))
    # In an embedding, borrowed words cannot be weighed down, and drown a question with a subject of its own.
    text = asked if len(weights) >= _OWN_SUBJECT else f"{earlier[:_EDGE_CHARS]} {asked}"
    return Query(text, dict.fromkeys(borrowed, weight) | weights, asks)


@per_item
def terms_of(item: Item) -> frozenset[int]:
    return frozenset(term_ids(transcript(item)))


def _edges(text: str) -> str:
    if len(text) <= 2 * _EDGE_CHARS:
        return text
    head, tail = text[:_EDGE_CHARS].partition("\n\n")[0], text[-_EDGE_CHARS:].rstrip().rpartition("\n\n")[2]
    questions = [edge for edge in (head, tail) if question_share(edge) > 0.5]
    return "\n".join(questions or (head, tail))


def _said_in_step(item: Item) -> str:
    if item.kind is Kind.RESULT:
        return "\n".join(item.text[start:end][:_EDGE_CHARS] for start, end in trouble(item)[:_TROUBLE_LINES])
    return "\n".join(map(_edges, (item.text, *(call.text for call in item.calls))))
