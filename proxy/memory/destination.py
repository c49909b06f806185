"""Tells the operator where memory sends text."""

from proxy.settings.schema import Settings


def memory_destination(settings: Settings) -> str:
    """Follows the line about the writer. Empty unless another model reads the chats."""
    memory = settings.memory
    if not (settings.writer.enabled and memory.enabled and memory.learn and (memory.url or memory.model)):
        return ""
    model, place = memory.model or "each request's own model", memory.url or "the request's upstream, with its key"
    return f"For memories, it goes instead to {model} at {place}."
