"""Where the tokens of a request went."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from proxy.conversation.items import Item, Kind
from proxy.conversation.layout import JOINT_TOKENS, Layout
from proxy.wire.request import Request

# opencode's and Open WebUI's tools for loading a skill.
_SKILL_TOOLS = ("skill", "view_skill")


class Category(enum.StrEnum):
    SYSTEM = "System"
    TOOLS = "Tools"
    MCP = "Mcp"
    SKILLS = "Skills"
    CONVERSATION = "Conversation"
    SUMMARIES = "Summaries"
    RECALLED = "Recalled"
    MEMORIES = "Memories"
    OTHER = "Other"


class Coverage(NamedTuple):
    """Shares of the original's tokens."""

    verbatim: float = 0.0
    summarised: float = 0.0
    indexed: float = 0.0


@dataclass(frozen=True)
class Breakdown:
    tokens: dict[Category, int] = field(default_factory=lambda: dict.fromkeys(Category, 0))
    partial: bool = False
    coverage: Coverage = Coverage()  # noqa: RUF009 (a tuple)

    @property
    def total(self) -> int:
        return sum(self.tokens.values())


def break_down(request: Request, layout: Layout, shortened: int = 0) -> Breakdown:
    """`shortened` tokens of tool descriptions were cut, and count as summarised."""
    conversation, fold = request.conversation, layout.fold
    tokens = dict.fromkeys(Category, 0)
    tokens[Category.TOOLS], tokens[Category.MCP] = request.tools
    tokens[Category.SYSTEM] = request.format_tokens
    system = [conversation.sent[index] for index in conversation.system]
    positions = layout.positions(len(conversation))
    clips = {clip.position: clip.tokens for clip in fold.clips} if fold else {}
    called: dict[str | None, Category] = {}
    for item in (*system, request.instructions) if request.instructions else system:
        _add(tokens, item, Category.SYSTEM, item.tokens, item.skill_tokens)
    for position in positions:
        item = conversation.items[position]
        size, skills = item.tokens, item.skill_tokens
        for call in item.calls:
            called[call.id] = _category_of_call(request, call.name)
            tokens[called[call.id]] += call.tokens
            size -= call.tokens
        if position in clips:
            size, skills = size - item.text_tokens + clips[position], skills * clips[position] // item.text_tokens
        _add(tokens, item, _category_of(item, called), size, skills)
    if fold and fold.digest.text:
        tokens[Category.SUMMARIES] = fold.digest.tokens + JOINT_TOKENS
    tokens[Category.RECALLED] = sum(insert.tokens + JOINT_TOKENS for insert in layout.inserts)
    for addition in layout.additions:
        tokens[Category.MEMORIES if addition.is_memory else Category.RECALLED] += addition.tokens + JOINT_TOKENS
    partial = any(conversation.items[position].opaque for position in positions) or any(i.opaque for i in system)
    return Breakdown(
        tokens, partial or any(addition.parts for addition in layout.additions), _coverage(request, layout, shortened)
    )


def _add(tokens: dict[Category, int], item: Item, category: Category, size: int, skills: int) -> None:
    tokens[category] += size - skills - item.tool_tokens - item.mcp_tokens
    tokens[Category.SKILLS] += skills
    tokens[Category.TOOLS] += item.tool_tokens
    tokens[Category.MCP] += item.mcp_tokens


def _category_of_call(request: Request, name: str) -> Category:
    if request.meter.is_mcp(name):
        return Category.MCP
    return Category.SKILLS if name in _SKILL_TOOLS else Category.TOOLS


def _category_of(item: Item, called: dict[str | None, Category]) -> Category:
    if item.kind is Kind.RESULT:
        return called.get(item.answers, Category.TOOLS)
    if item.calls and (item.hosted or not item.text):
        return called[item.calls[0].id]
    if item.kind is Kind.OTHER:
        return Category.TOOLS if item.tool_tokens else Category.MCP if item.mcp_tokens else Category.OTHER
    return Category.SYSTEM if item.generated else Category.CONVERSATION


def _coverage(request: Request, layout: Layout, shortened: int) -> Coverage:
    conversation, fold = request.conversation, layout.fold
    original = request.tokens + shortened
    if not fold:
        return Coverage(1 - shortened / original, shortened / original)
    summarised = sum(conversation.items[clip.position].text_tokens for clip in fold.clips)
    indexed = 0
    for block in fold.blocks:
        carried = sum(conversation.items[at].tokens for at in fold.carried if block.start <= at < block.end)
        size = conversation.tokens(block.start, block.end) - carried
        summarised, indexed = (summarised + size, indexed) if block.summarised else (summarised, indexed + size)
    quoted = sum(excerpt.quoted_tokens for excerpt in layout.excerpts())
    summarised, indexed = max(summarised - quoted, 0), max(indexed - max(quoted - summarised, 0), 0)
    summarised += shortened
    return Coverage(1 - (summarised + indexed) / original, summarised / original, indexed / original)
