"""What the writer is shown of a range.

It is never shown what a tool printed or a client program wrote, so neither can pass into a summary as the user's wish.
"""

import math
from collections.abc import Sequence

from proxy.conversation.items import Item, Kind, transcript
from proxy.planner.archive import passage_texts
from proxy.planner.quoting import LABEL_TOKENS, defuse, one_line
from proxy.planner.selection import Count
from proxy.text.code import failed

_CALL_CHARS, _CALL_TOKENS = 200, 60
_PASSAGE_TOKENS = 80


def _is_spoken(item: Item) -> bool:
    return item.kind in (Kind.USER, Kind.MODEL) and not (item.generated or item.hosted)


def size_of(item: Item) -> int:
    """About what the item takes in a source."""
    calls = sum(min(call.tokens, _CALL_TOKENS) for call in item.calls)
    return item.text_tokens * _is_spoken(item) + calls + LABEL_TOKENS


def source_of(items: Sequence[Item], tokens: int, count: Count) -> str:
    """One entry for each message. If they are too long for `tokens`, the longest keep evenly spread passages."""
    longest = max(item.text_tokens for item in items)
    while count(source := "\n".join(filter(None, (_entry(item, longest) for item in items)))) > tokens:
        if longest < _PASSAGE_TOKENS:
            # Hundreds of calls in one step, or a passage with no place to cut.
            return source[: int(0.9 * len(source) * tokens / count(source))]
        longest = min(tokens, int(0.8 * longest))
    return source


def _entry(item: Item, longest: int) -> str:
    if item.kind is Kind.RESULT:
        return "(the call failed)" if failed(item.text) else ""
    said = defuse(_thinned(item, longest)) if _is_spoken(item) else ""
    calls = [f"(calls {one_line(call.text, _CALL_CHARS)})" for call in item.calls]
    return " ".join((f"[{item.kind.value}]", *filter(None, [said]), *calls)) if said or calls else ""


def _thinned(item: Item, tokens: int) -> str:
    if item.text_tokens <= tokens:
        return item.text if item.calls else transcript(item)
    passages = passage_texts(item, _PASSAGE_TOKENS)
    step = math.ceil(item.text_tokens / max(tokens, 1))
    # A long message says what it wants at its start or its end.
    return " … ".join(passage.strip() for passage in (*passages[:-1:step], passages[-1]))
