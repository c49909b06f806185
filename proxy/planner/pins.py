"""What stays word for word through every fold, most important first."""

from collections.abc import Iterator

import numpy as np

from proxy.conversation.history import Conversation, is_typed
from proxy.conversation.items import Kind
from proxy.conversation.layout import Span
from proxy.planner.archive import Archive
from proxy.planner.statements import FIGURES, Statement
from proxy.text.cues import Cue

# "Do not change these" means nothing without the sentences beside it.
_WHOLE_MESSAGE_TOKENS = 100
# A sentence in a longer message was more likely pasted than said.
_PASTED_TOKENS = 400
_OPENING_POSITIONS = 6
_PROJECT_INSTRUCTIONS = ("# AGENTS.md instructions", "<user_instructions>")


def whole(archive: Archive, position: int) -> Span:
    return Span(position, 0, len(archive.items[position].text))


def instructions(conversation: Conversation, cut: int) -> list[int]:
    """The task, and the project's latest instructions."""
    generated = (at for at in range(cut) if conversation.items[at].generated)
    project = [at for at in generated if conversation.items[at].text.lstrip().startswith(_PROJECT_INSTRUCTIONS)]
    return [*_briefs(conversation, cut)[:1], *project[-1:]]


def user_pins(conversation: Conversation, archive: Archive, cut: int) -> Iterator[Span]:
    """Rules, then steering, then the user's dates and codes."""
    briefs = _briefs(conversation, cut)
    said = _ranked(archive, [s for s in archive.statements.all if s.by_user and s.span.position < cut])
    for statement in said:
        if Cue.RULE in statement.cues:
            if archive.items[statement.span.position].text_tokens <= _WHOLE_MESSAGE_TOKENS:
                yield whole(archive, statement.span.position)
            yield statement.span
    yield from (whole(archive, at) for at in _distinct(conversation, briefs[1:]))
    yield from (statement.span for statement in said if statement.cues & (Cue.DATE | Cue.CODE))
    # "What did I say first?" shares no word with its answer.
    yield from (archive.span(passage) for passage in np.flatnonzero(archive.by_user)[:1].tolist())
    generated = [at for at in range(cut) if conversation.items[at].generated]
    yield from (whole(archive, at) for at in _distinct(conversation, generated))


def others_pins(archive: Archive, cut: int) -> Iterator[Span]:
    said = [s for s in archive.statements.all if not s.by_user and s.span.position < cut]
    return (statement.span for statement in _ranked(archive, said) if statement.cues & (Cue.DATE | Cue.CODE))


def _briefs(conversation: Conversation, cut: int) -> list[int]:
    """The user's messages that set tools to work or steered them, oldest first."""
    briefs: list[int] = []
    waiting: list[int] = []
    working = False
    for position, item in enumerate(conversation.items):
        if is_typed(item) and position < cut:
            (briefs if working else waiting).append(position)
        elif item.calls:
            briefs += waiting
            waiting, working = [], True
        elif item.kind is Kind.MODEL and item.text and not _calls_next(conversation, position):
            waiting, working = [], False
    return briefs


def _calls_next(conversation: Conversation, position: int) -> bool:
    return any(conversation.items[at].calls for at in conversation.unit_at(position))


def _distinct(conversation: Conversation, positions: list[int]) -> list[int]:
    """Newest first, each wording once."""
    return sorted({conversation.items[at].text: at for at in positions}.values(), reverse=True)


def _ranked(archive: Archive, statements: list[Statement]) -> list[Statement]:
    def weight(statement: Statement) -> tuple[float, int]:
        cues, span = statement.cues, statement.span
        score = 2.0 * (Cue.CODE in cues) + 1.5 * (Cue.DATE in cues) + 1.0 * (Cue.RULE in cues)
        score += 1.5 * (Cue.CORRECTION in cues and bool(cues & FIGURES)) + 1.0 * (span.position < _OPENING_POSITIONS)
        score -= 3.0 * (archive.items[span.position].text_tokens > _PASTED_TOKENS)
        return score - (span.end - span.start) * archive.rates[span.position] / 50, span.position

    latest = {archive.text(statement.span): statement for statement in statements}
    return sorted(latest.values(), key=weight, reverse=True)
