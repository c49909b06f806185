"""Measures the tokenizer of an upstream that truncates in silence, since no error will ever correct us."""

from proxy.wire.request import Request

SAMPLE_TOKENS = 300
_SLICES = 10


def sample_of(request: Request) -> str:
    """Slices from all over the prompt, about SAMPLE_TOKENS in all."""
    text = "\n".join(item.text for item in request.conversation.sent)
    length = SAMPLE_TOKENS * len(text) // max(request.conversation.tokens() + request.system_tokens, 1)
    for _ in range(3):
        step = max(len(text) // _SLICES, 1)
        sample = " ".join(text[at : at + min(length // _SLICES + 1, step)] for at in range(0, len(text), step))
        if (tokens := request.meter.tokenizer.count(sample)) >= SAMPLE_TOKENS:
            break
        length = int(1.1 * length * SAMPLE_TOKENS / max(tokens, 1))
    return sample
