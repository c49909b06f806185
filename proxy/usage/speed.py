"""How quickly a model wrote."""

# A reply that comes in one burst says nothing about the model's speed.
_MIN_TIMED_SECONDS = 0.05


def tokens_per_second(output_tokens: int, writing_seconds: float) -> float | None:
    is_timed = output_tokens and writing_seconds > _MIN_TIMED_SECONDS
    return round(output_tokens / writing_seconds, 1) if is_timed else None
