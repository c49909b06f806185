"""Decides what goes upstream for one request: as it came, folded, or nothing."""

import enum
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from cachetools import LRUCache

from proxy.caches import drop
from proxy.conversation.layout import JOINT_TOKENS, Layout
from proxy.errors import ProxyError
from proxy.folding.aids import Aids
from proxy.folding.breakdown import Breakdown, break_down
from proxy.planner.archive import Archive
from proxy.planner.budget import Budget, Capacity, budget_for
from proxy.planner.fold import CannotFit
from proxy.planner.plan import plan
from proxy.planner.turn import Turn
from proxy.settings.planner import PlannerSettings
from proxy.store.layouts import Branch, Layouts
from proxy.store.scope import Scope
from proxy.wire.request import Reader, Request

# Its place in the index, and its vector.
_PASSAGE_BYTES = 3000


class Action(enum.StrEnum):
    PASSTHROUGH = "passthrough"
    COMPACTED = "compacted"
    ENRICHED = "enriched"
    EXCLUDED = "excluded"
    REFUSED = "refused"


@dataclass(frozen=True)
class Decision:
    action: Action
    request: Request  # with the last resorts applied
    breakdown: Breakdown
    layout: Layout = field(default_factory=Layout)
    adjusted: tuple[str, ...] = ()
    is_new_fold: bool = False
    refusal: ProxyError | None = None
    write: Callable[[], object] | None = None  # stores what is new in the layout


def unchanged(request: Request, action: Action = Action.PASSTHROUGH) -> Decision:
    return Decision(action, request, break_down(request, Layout()))


class Folder:
    def __init__(self, settings: PlannerSettings, reader: Reader, layouts: Layouts, cache_bytes: int) -> None:
        self._settings, self._reader, self._layouts = settings, reader, layouts
        self._archives = LRUCache[tuple[str, bytes, int], Archive](
            cache_bytes, lambda archive: min(_PASSAGE_BYTES * (len(archive) + 1), cache_bytes)
        )
        self._lock = threading.Lock()

    def fits(self, request: Request, capacity: Capacity | None) -> bool:
        return self._room(request, capacity) >= 0

    def decide(self, request: Request, scope: Scope, capacity: Capacity | None, aids: Aids) -> Decision:
        """It may read the database and plan, so it belongs in a worker thread."""
        if (room := self._room(request, capacity)) >= 0:
            layout = _with_additions(Layout(), request, aids, sys.maxsize)
            if not layout.additions:
                return unchanged(request)
            if sum(addition.tokens + JOINT_TOKENS for addition in layout.additions) <= room:
                return Decision(Action.ENRICHED, request, break_down(request, layout), layout)
        assert capacity
        return self._fold(request, scope, capacity, aids)

    def forget(self, owner: str) -> None:
        self._layouts.forget(owner)
        with self._lock:
            drop(self._archives, lambda key: key[0] == owner)

    def _fold(self, original: Request, scope: Scope, capacity: Capacity, aids: Aids) -> Decision:
        request, adjusted = self._with_last_resorts(original, scope, capacity)
        conversation, tokenizer = request.conversation, request.meter.tokenizer
        budget = self._budget(request, capacity, sum(source.reserve for source in aids.sources))
        layout, is_new, write = Layout(), False, None
        if conversation.tokens() > budget.limit:
            branch = Branch(scope, conversation, budget, capacity.window, tokenizer.name)
            stored = self._layouts.find(branch)
            strips = aids.strips_thinking or bool(stored.layout.fold and stored.layout.fold.strips_thinking)
            archive_of = partial(self._archive, branch)
            turn = Turn(
                conversation, budget, self._settings, tokenizer.count, archive_of, strips, aids.summaries, aids.models
            )
            planned = plan(turn, stored.layout, stored.spare)
            if isinstance(planned, CannotFit):
                if _may_fit(original, capacity):
                    return unchanged(original)
                refusal = _refusal(request, capacity, budget, planned)
                return Decision(Action.REFUSED, original, Breakdown(), refusal=refusal)
            layout, fold = planned, planned.fold
            is_new = bool(fold and fold is not stored.layout.fold and fold.written == len(conversation))
            write = self._layouts.save(branch, stored, layout)
        layout = _with_additions(layout, request, aids, self._budget(request, capacity).limit - budget.limit)
        if not (layout.fold or layout.additions or adjusted):
            return unchanged(original)
        action = Action.COMPACTED if layout.fold or adjusted else Action.ENRICHED
        size = break_down(request, layout, original.tools.total - request.tools.total)
        return Decision(action, request, size, layout, adjusted, is_new, write=write)

    def _room(self, request: Request, capacity: Capacity | None) -> int:
        return self._budget(request, capacity).limit - request.conversation.tokens() if capacity else sys.maxsize

    def _budget(self, request: Request, capacity: Capacity, reserved: int = 0) -> Budget:
        return budget_for(capacity, request.fixed_tokens, request.reply_limit, self._settings, reserved)

    def _with_last_resorts(self, request: Request, scope: Scope, capacity: Capacity) -> tuple[Request, tuple[str, ...]]:
        window, adjusted = capacity.window, {}

        def starved() -> bool:
            return self._budget(request, capacity).limit * capacity.ratio < window / 4

        lowers_reply = starved() and (request.reply_limit or 0) > window // 2
        if lowers_reply:
            request = request.with_reply_limit(window // 2)
        if starved() and request.tools.total * capacity.ratio > window / 3:
            # The limit leaves the ratio out, which moves from turn to turn and would rewrite the prefix each time.
            shorter = self._reader.with_shorter_tools(request, window // 3, scope.owner)
            if shorter.tools.total < request.tools.total:
                adjusted["tool-descriptions"] = f"{request.tools.total}->{shorter.tools.total}"
                request = shorter
        if lowers_reply:
            request = request.with_reply_limit(window // 4) if starved() else request
            adjusted["reply-limit"] = str(request.reply_limit)
        return request, tuple(f"{name}={value}" for name, value in adjusted.items())

    def _archive(self, branch: Branch, extent: int) -> Archive:
        key = branch.scope.owner, branch.key(extent), branch.conversation.captioned
        with self._lock:
            archive = self._archives.get(key)
        if archive is None:
            archive = Archive(branch.conversation.items[:extent], self._settings.passage_tokens)
            with self._lock:
                self._archives[key] = archive
        return archive


def _with_additions(layout: Layout, request: Request, aids: Aids, room: int) -> Layout:
    for source in aids.sources:
        made = source.additions(request, layout, min(source.reserve, room))
        room -= sum(addition.tokens + JOINT_TOKENS for addition in made)
        layout = replace(layout, additions=(*layout.additions, *made))
    return layout


def _may_fit(request: Request, capacity: Capacity) -> bool:
    """Within the safety margin a request is not known to be too big, so the provider decides."""
    room = min(capacity.window - (request.reply_limit or 1), capacity.input_limit or capacity.window)
    return request.tokens * capacity.ratio <= room


def _refusal(request: Request, capacity: Capacity, budget: Budget, verdict: CannotFit) -> ProxyError:
    # We cannot count a file, so whatever the provider counted beyond our figure is the file's.
    has_files = any(item.attachments for item in request.conversation.items)
    ratio = min(capacity.ratio, 1) if has_files else capacity.ratio
    newest = verdict.unfoldable * ratio + request.tokens * (capacity.ratio - ratio)
    parts = (
        ("the system prompt", request.system_tokens * ratio, "Shorten the system prompt"),
        ("tool declarations", request.tools.total * ratio, "Turn off some tools"),
        ("the newest turn and its attachments", newest, "Send fewer attachments"),
        ("room for the reply", budget.reply, "Lower the reply limit (max tokens)"),
    )
    sizes = ", ".join(f"{name} {round(tokens):,}" for name, tokens, _ in parts if tokens)
    advice = max(parts, key=lambda part: part[1])[2]
    message = (
        f"This request exceeds the context window of the model ({capacity.window:,} tokens) even with its history"
        f" folded. The parts that cannot be folded, in tokens: {sizes}. {advice}, or use a model with a larger window."
    )
    return ProxyError(400, "context_length_exceeded", message, request.api.history_field)
