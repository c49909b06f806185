"""What the start-up message says about the upstream."""

from proxy.settings.address import Address
from proxy.upstream import catalog
from proxy.upstream.listings import LLAMA_CPP, LM_STUDIO, OLLAMA, Listing
from proxy.upstream.probes import Survey

_NAMES = {OLLAMA: "Ollama", LLAMA_CPP: "llama.cpp", LM_STUDIO: "LM Studio", "vllm": "vLLM", "sglang": "SGLang"}
_MODELS_SHOWN = 3


def describe(address: Address, survey: Survey, *, has_key: bool) -> str:
    listing = survey.listing
    if survey.problem:
        return survey.problem
    if survey.status in (401, 403):
        return (
            f"{address} refused the key in the settings."
            if has_key
            else f"{address} wants a key. Callers' own keys are passed on to it."
        )
    if not listing.models and not listing.server:
        if survey.status == 200:
            return f"{address} answers, but lists no models. If requests fail, check the URL."
        return f"{address} answered {survey.status} when asked for its models. If requests fail, check the URL."
    kind = _NAMES.get(listing.server or "", "an OpenAI-compatible server")
    count = len(listing.models)
    return f"{address} is {kind} with {count:,} model{'' if count == 1 else 's'}.\n{_windows(address, listing)}"


def _windows(address: Address, listing: Listing) -> str:
    sizes = {name: window.tokens for name in listing.models if (window := listing.window(name))}
    if len(sizes) > _MODELS_SHOWN:
        low, high = min(sizes.values()), max(sizes.values())
        return f"Windows: {low:,} tokens." if low == high else f"Windows: {low:,} to {high:,} tokens."
    if sizes:
        shown = (f"{''.join(filter(str.isprintable, name[:80]))} {tokens:,} tokens" for name, tokens in sizes.items())
        return f"Window{'' if len(sizes) == 1 else 's'}: {', '.join(shown)}."
    if listing.server in (OLLAMA, LM_STUDIO) or listing.router:
        return "Each model's window is read once the model is loaded."
    source = "taken from the catalog or learned" if catalog.applies_to(address) else "learned"
    return f"It states no windows, so they are {source} from its overflow errors. --window sets one."
