"""Windows of hosted models, from the data bundled with genai-prices."""

import re
from typing import TYPE_CHECKING

from proxy.settings.address import Address
from proxy.upstream.window import Window, known_input_limit

if TYPE_CHECKING:
    from genai_prices.types import Provider


def applies_to(address: Address) -> bool:
    """A local server runs a model with any window it likes, and an Azure deployment can have any name."""
    return not (address.is_local or address.is_azure)


def look_up(address: Address, model: str) -> Window | None:
    """Blocks, for half a second the first time: call it off the event loop."""
    if not applies_to(address):
        return None
    from genai_prices.data_snapshot import get_snapshot

    # The snapshot's own look-ups would remember every name that a caller ever sent.
    providers = get_snapshot().providers
    model = model.lower().removeprefix("models/")
    if model.startswith("ft:"):
        model = model.split(":")[1]
    for provider, name in _candidates(providers, address, model):
        found = provider.find_model(name, all_providers=providers)
        if found and (tokens := found.context_window):
            return Window(tokens, "catalog", known_input_limit(name, tokens))
    return None


def _candidates(providers: list[Provider], address: Address, model: str) -> list[tuple[Provider, str]]:
    from genai_prices.data_snapshot import find_provider_by_id

    prefix, _, rest = model.partition("/")
    bare = model.rpartition("/")[2]
    url = f"https://{address.host}{address.base}"
    if host := next((p for p in providers if re.match(p.api_pattern, url)), None):
        return [(host, model), (host, bare)]
    # An unknown gateway: the name has to say whose model it is.
    if rest and (named := find_provider_by_id(providers, prefix)):
        return [(named, rest), (named, bare)]
    return [(p, bare) for p in providers if p.model_match and p.model_match.is_match(bare)]
