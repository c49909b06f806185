"""A statement takes only so many values."""

from collections.abc import Iterable, Iterator
from itertools import batched


def batches[Value](values: Iterable[Value], size: int = 500) -> Iterator[list[Value]]:
    return map(list, batched(values, size, strict=False))
