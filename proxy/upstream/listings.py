"""Reads windows out of what servers say about their models. Any field may be missing or of another type."""

from dataclasses import dataclass, field
from typing import Any

from proxy.upstream.window import Window, known_input_limit
from proxy.wire.body import objects

OLLAMA, LLAMA_CPP, LM_STUDIO = "ollama", "llama.cpp", "lmstudio"
_OWNERS = {"llamacpp": LLAMA_CPP, "vllm": "vllm", "sglang": "sglang"}
# These owners suggest a server, and its own API confirms it.
_HINTS = {"library": OLLAMA, "organization_owner": LM_STUDIO}
_WINDOW_FIELDS = (
    ("max_model_len",),
    ("meta", "n_ctx"),
    ("context_length",),
    ("top_provider", "context_length"),
    ("context_window",),
    ("max_context_length",),
    ("capabilities", "limits", "max_context_window_tokens"),
)
_INPUT_FIELDS = (("max_input_tokens",), ("capabilities", "limits", "max_prompt_tokens"))


@dataclass
class Listing:
    server: str | None = None
    hint: str | None = None
    models: dict[str, Window | None] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    any_model: Window | None = None
    """The window of a server that answers to every model name."""
    router: bool = False

    def window(self, model: str) -> Window | None:
        if model in self.models:
            return self.models[model] or self.any_model
        names = [self.aliases.get(model, model)]
        if self.server == OLLAMA:
            names.append(model + ":latest")
        elif self.server is None:
            names.append(model.partition(":")[0])  # OpenRouter's routing suffixes, such as :nitro.
        wanted = [name.lower() for name in names]
        matches = {name.lower(): window for name, window in self.models.items() if name.lower() in wanted}
        return next((matches[name] for name in wanted if name in matches), None) or self.any_model


def model_entries(document: object) -> list[dict[str, Any]]:
    entries = objects(document if isinstance(document, list) else _at(document, "data"))
    return [entry for entry in entries if isinstance(entry.get("id"), str)]


def read_models(document: object) -> Listing:
    """An OpenAI-style `/models` reply."""
    listing = Listing()
    entries = model_entries(document)
    for entry in entries:
        name = entry["id"]
        listing.models[name] = _entry_window(name, entry)
        if isinstance(aliases := entry.get("aliases"), list):
            listing.aliases.update({alias: name for alias in aliases if isinstance(alias, str)})
        owner = str(entry.get("owned_by"))
        listing.server = listing.server or _OWNERS.get(owner)
        listing.hint = listing.hint or _HINTS.get(owner)
    if listing.server == LLAMA_CPP:
        listing.router = len(entries) > 1 or "status" in entries[0]
        if not listing.router:
            listing.any_model = next(iter(listing.models.values()))
    return listing


def add_ollama(listing: Listing, document: object) -> bool:
    """Adds an `/api/ps` reply, and says whether it was one."""
    if not isinstance(document, dict) or document.keys() != {"models"}:
        return False
    listing.server = OLLAMA
    for entry in objects(document["models"]):
        if isinstance(name := entry.get("name") or entry.get("model"), str):
            listing.models[name] = _window(entry.get("context_length"))
    return True


def add_llama_cpp(listing: Listing, document: object) -> bool:
    """Adds a `/props` reply, and says whether it was one."""
    if not isinstance(_at(document, "default_generation_settings"), dict):
        return False
    listing.server = LLAMA_CPP
    listing.any_model = read_props(document)
    listing.router = listing.any_model is None
    return True


def add_lm_studio(listing: Listing, document: object) -> bool:
    """Adds an `/api/v1/models` reply, and says whether it was one."""
    entries = [entry for entry in objects(_at(document, "models")) if "loaded_instances" in entry]
    if not entries:
        return False
    listing.server = LM_STUDIO
    for entry in entries:
        loaded = {
            str(instance.get("id")): window
            for instance in objects(entry["loaded_instances"])
            if (window := _window(_at(instance, "config", "context_length")))
        }
        listing.models[str(entry.get("key"))] = min(loaded.values(), key=lambda w: w.tokens, default=None)
        listing.models.update(loaded)
    return True


def read_props(document: object) -> Window | None:
    return _window(_at(document, "default_generation_settings", "n_ctx"))


def _entry_window(name: str, entry: dict[str, Any]) -> Window | None:
    if "compatibility_type" in entry:  # LM Studio's older list, where the maximum is the trained one.
        return _window(entry.get("loaded_context_length"))
    limit = _smallest(entry, _INPUT_FIELDS)
    tokens = _smallest(entry, _WINDOW_FIELDS) or limit
    if not tokens:
        return None
    return Window(tokens, "upstream", limit if limit and limit < tokens else known_input_limit(name, tokens))


def _smallest(entry: dict[str, Any], paths: tuple[tuple[str, ...], ...]) -> int | None:
    return min((count for path in paths if (count := _count(_at(entry, *path)))), default=None)


def _window(value: object) -> Window | None:
    return Window(count, "upstream") if (count := _count(value)) else None


def _count(value: object) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        value = int(value)
    return int(value) if isinstance(value, int | float) and 1 < value < 1e10 else None


def _at(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
