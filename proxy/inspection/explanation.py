"""Plans a request as the proxy would on first seeing it, with no network and no database."""

from dataclasses import asdict

from proxy.conversation.items import Kind
from proxy.folding.aids import Aids
from proxy.folding.breakdown import Breakdown
from proxy.folding.folder import Action, Decision, Folder, unchanged
from proxy.inspection.fates import Fates
from proxy.planner.budget import Capacity, budget_for
from proxy.providers.registry import Providers, configured
from proxy.settings.address import Address
from proxy.settings.schema import Settings
from proxy.store.layouts import Branch, Layouts, Stored
from proxy.store.scope import Scope
from proxy.upstream import catalog
from proxy.upstream.window import Window
from proxy.wire.api import Api
from proxy.wire.body import Json
from proxy.wire.request import Reader, Request

# With no upstream given, a model's name is looked up among OpenAI's.
_OPENAI = Address.parse("https://api.openai.com/v1")


class _NothingStored(Layouts):
    def __init__(self) -> None:
        pass

    def find(self, branch: Branch) -> Stored:
        return Stored()

    def save(self, *_: object) -> None:
        return None


def explain(api: Api, body: Json, settings: Settings) -> Json:
    cache = settings.limits.cache_mb << 20
    reader = Reader(settings.limits, settings.mcp_prefixes, cache)
    request = reader.read(api, body, "")
    window = _window(settings, request.model)
    capacity = Capacity(window.tokens, window.input_limit) if window else None
    has_unseen_history = (
        bool(body.get("previous_response_id") or body.get("conversation")) and api.history_field == "input"
    )
    if settings.rule_for(request.model).excluded:
        decision = unchanged(request, Action.EXCLUDED)
    else:
        folder = Folder(settings.planner, reader, _NothingStored(), cache)
        decision = folder.decide(request, Scope("", ""), None if has_unseen_history else capacity, Aids())
    fold, received = decision.layout.fold, unchanged(request).breakdown
    fates = [] if decision.refusal else Fates(request.conversation, decision.layout, settings.planner).all()
    return {
        "api": api.name,
        "model": request.model,
        "window": window and {"tokens": window.tokens, "source": window.source},
        "budget": capacity and _budget(decision.request, capacity, settings),
        "action": decision.action.value,
        "why": _why(decision, window, has_unseen_history),
        "notes": _notes(request),
        "adjusted": list(decision.adjusted),
        "estimate": "partial" if received.partial or has_unseen_history else "complete",
        "tokens": {"received": _tokens(received), "sent": _tokens(decision.breakdown)},
        "coverage": {name: round(share, 3) for name, share in decision.breakdown.coverage._asdict().items()},
        "messages": [asdict(fate) for fate in fates],
        "digest": fold.digest.text if fold else "",
        "recalled": "\n".join(insert.text for insert in decision.layout.inserts),
    }


def _window(settings: Settings, model: str) -> Window | None:
    if tokens := settings.rule_for(model).window:
        return Window(tokens, "config")
    address = Providers(settings).for_model(model).upstream.address if configured(settings) else _OPENAI
    return catalog.look_up(address, model)


def _budget(request: Request, capacity: Capacity, settings: Settings) -> dict[str, int]:
    budget = budget_for(capacity, request.fixed_tokens, request.reply_limit, settings.planner)
    return {"reply": budget.reply, "system_and_tools": request.fixed_tokens, "history": max(budget.limit, 0)}


def _why(decision: Decision, window: Window | None, has_unseen_history: bool) -> str:
    if decision.refusal:
        return decision.refusal.message
    if decision.action is Action.EXCLUDED:
        return "The settings turn folding off for this model."
    if has_unseen_history:
        return "The provider holds the earlier turns, and the file does not."
    if not window:
        return "The window is unknown offline. Give --window to see what would be folded."
    if decision.layout.fold:
        return "The history is over its budget."
    return "It fits once adjusted." if decision.adjusted else "It fits, and goes upstream unchanged."


def _notes(request: Request) -> list[str]:
    """What the proxy passes on without understanding it, and is likely a slip."""
    pairs = zip(request.entries, request.conversation.sent, strict=True)
    roles = {
        str(entry["role"])
        for entry, item in pairs
        if item.kind is Kind.OTHER and "role" in entry and "type" not in entry
    }
    notes = [
        f"The role {role!r} is unknown, so its messages count as other. Roles are in lower case."
        for role in sorted(roles)
    ]
    if not request.reply_limit:
        limits = (name for name in request.api.reply_limit_fields if request.body.get(name) is not None)
        notes += (f"{name} is not a positive whole number, so the usual room is kept for the reply." for name in limits)
    return notes


def _tokens(breakdown: Breakdown) -> dict[str, int]:
    return {category.lower(): count for category, count in breakdown.tokens.items()} | {"total": breakdown.total}
