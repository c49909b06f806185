"""Decides what goes upstream for one request: as it came, folded, or nothing."""

import enum
import threading
from dataclasses import dataclass, field

from cachetools import LRUCache

from proxy.conversation.layout import Layout
from proxy.errors import ProxyError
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

_PASSAGE_BYTES = 1500


class Action(enum.StrEnum):
    PASSTHROUGH = "passthrough"
    COMPACTED = "compacted"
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


def unchanged(request: Request, action: Action = Action.PASSTHROUGH) -> Decision:
    return Decision(action, request, break_down(request, Layout()))


class Folder:
    def __init__(self, settings: PlannerSettings, reader: Reader, layouts: Layouts, cache_bytes: int) -> None:
        self._settings, self._reader, self._layouts = settings, reader, layouts
        self._archives = LRUCache[tuple[str, bytes], Archive](
            cache_bytes, lambda archive: min(_PASSAGE_BYTES * (len(archive) + 1), cache_bytes)
        )
        self._lock = threading.Lock()

    def fits(self, request: Request, capacity: Capacity) -> bool:
        return request.conversation.tokens() <= self._budget(request, capacity).limit

    def fold(self, original: Request, scope: Scope, capacity: Capacity, strips_thinking: bool) -> Decision:
        """For a request that does not fit. It reads and writes the database, so it belongs in a worker thread."""
        request, adjusted = self._with_last_resorts(original, scope, capacity)
        if self.fits(request, capacity):
            return Decision(Action.COMPACTED, request, break_down(request, Layout()), adjusted=adjusted)
        budget, tokenizer = self._budget(request, capacity), request.meter.tokenizer
        branch = Branch(scope, request.conversation, budget, capacity.window, tokenizer.name)
        stored = self._layouts.find(branch)
        strips_thinking |= bool(stored.layout.fold and stored.layout.fold.strips_thinking)
        turn = Turn(
            request.conversation,
            budget,
            self._settings,
            tokenizer.count,
            lambda extent: self._archive(branch, extent),
            strips_thinking,
        )
        layout = plan(turn, stored.layout, stored.spare)
        if isinstance(layout, CannotFit):
            # Within the safety margin it is not known to be too big, so the provider decides.
            prompt_room = min(capacity.window - (original.reply_limit or 1), capacity.input_limit or capacity.window)
            if original.tokens * capacity.ratio <= prompt_room:
                return unchanged(original)
            return Decision(Action.REFUSED, original, Breakdown(), refusal=_refusal(request, capacity, budget, layout))
        self._layouts.save(branch, stored, layout)
        is_new = layout.fold is not stored.layout.fold
        return Decision(Action.COMPACTED, request, break_down(request, layout), layout, adjusted, is_new)

    def _budget(self, request: Request, capacity: Capacity) -> Budget:
        return budget_for(capacity, request.fixed_tokens, request.reply_limit, self._settings)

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
        key = branch.scope.owner, branch.key(extent)
        with self._lock:
            archive = self._archives.get(key)
        if archive is None:
            archive = Archive(branch.conversation.items[:extent], self._settings.passage_tokens)
            with self._lock:
                self._archives[key] = archive
        return archive


def _refusal(request: Request, capacity: Capacity, budget: Budget, verdict: CannotFit) -> ProxyError:
    parts = (
        ("the system prompt", request.system_tokens * capacity.ratio, "Shorten the system prompt"),
        ("tool declarations", request.tools.total * capacity.ratio, "Turn off some tools"),
        ("the newest turn and its attachments", verdict.unfoldable * capacity.ratio, "Send fewer attachments"),
        ("room for the reply", budget.reply, "Lower the reply limit (max tokens)"),
    )
    sizes = ", ".join(f"{name} {round(tokens):,}" for name, tokens, _ in parts if tokens)
    advice = max(parts, key=lambda part: part[1])[2]
    message = (
        f"This request exceeds the context window of the model ({capacity.window:,} tokens) even with its history"
        f" folded. The parts that cannot be folded, in tokens: {sizes}. {advice}, or use a model with a larger window."
    )
    return ProxyError(400, "context_length_exceeded", message, request.api.history_field)
