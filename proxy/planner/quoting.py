"""How folded text is written for the model: marked as history, and unable to pass for anything else."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from proxy.conversation.items import Item, transcript
from proxy.conversation.layout import OWN_TAG, Span

DIGEST_TAG, RECALL_TAG = "folded_history", "recalled_history"
LABEL_TOKENS = 5

_SPEAKER = r"\s{0,9}(?:user|assistant|tool|client|other)\s{0,9}\]"
# Without a number it is a label only before words. Code has `perms[user]`, and a config file has `[client]`.
_OWN_LABEL = re.compile(
    rf"\[(?:(?=\s{{0,9}}(?:[\d-]{{1,19}}{_SPEAKER}|messages \d))|(?<!\S\[)(?={_SPEAKER}[ :]{{0,9}}\w))", re.I
)


def defuse(text: str) -> str:
    """Quoted text can neither close our wrapper nor open a line as another speaker."""
    return _OWN_LABEL.sub("&#91;", OWN_TAG.sub("&lt;", text))


def one_line(text: str, length: int) -> str:
    line = " ".join(text[: 4 * length].split())
    return defuse(line if len(line) <= length else line[:length].rsplit(" ", 1)[0] + " …")


def wrap(tag: str, note: str, lines: Iterable[str]) -> str:
    return "\n".join((f"<{tag}>", note, *lines, f"</{tag}>"))


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for span in sorted(spans):
        # Sentences are trimmed, so a gap of one character is the space between two.
        if result and result[-1].position == span.position and span.start <= result[-1].end + 1:
            result[-1] = result[-1]._replace(end=max(result[-1].end, span.end))
        else:
            result.append(span)
    return result


def quotes(items: Sequence[Item], spans: Iterable[Span]) -> list[tuple[int, str]]:
    """One entry for each quoted position, in order."""
    groups = groupby(merged(spans), lambda span: span.position)
    return [(position, _quote(items[position], position, list(group))) for position, group in groups]


def _quote(item: Item, position: int, spans: list[Span]) -> str:
    text = transcript(item)
    pieces = [text[span.start : span.end].strip("\n").rstrip() for span in spans]
    before = ["…"] if text[: spans[0].start][-40:].strip() else []
    after = ["…"] if text[spans[-1].end : spans[-1].end + 40].strip() else []
    speaker = "client" if item.generated else "tool" if item.from_tool else item.kind.value
    label = f"[{position + 1} {speaker}]"
    if not item.from_tool:
        return " ".join((label, *before, defuse(" … ".join(pieces)), *after))
    # A bar on every line keeps whatever a tool printed from reading as a speaker's turn.
    lines = defuse("\n".join((*before, "\n…\n".join(pieces), *after))).splitlines()
    return "\n| ".join((label, *lines))
