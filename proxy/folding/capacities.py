"""How much a model takes: its window, and how its count of tokens compares with ours."""

import asyncio
import time
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache

from proxy.planner.budget import Capacity
from proxy.store.database import Database
from proxy.store.facts import Facts, ModelKey, read_facts, write_facts
from proxy.store.writer import Writer
from proxy.upstream.overflow import Overflow
from proxy.upstream.window import Window

_COMMON_WINDOWS = (512, 1024, 2048, 4096, 8192, 16_384, 32_768, 65_536, 128_000, 200_000, 256_000, 400_000, 1_000_000)
_REREAD_SECONDS = 60
# In a shorter prompt, a template's own preamble outweighs the tokenizer.
MIN_SAMPLE_TOKENS = 256
# No model has less. Believing in such a window would refuse every request until it expired.
_MIN_WINDOW = 128
_MIN_RATIO, _MAX_RATIO, _MAX_PARTIAL_RATIO = 0.75, 16.0, 2.0
# Providers count what they add, such as a preamble or search results. That is the likelier cause of a higher count
# where the prompt is under this share of the window, or the count is over so many times ours.
_TELLING_SHARE, _USUAL_RATIO = 1 / 16, 3.0


@dataclass(frozen=True)
class Sizing:
    key: ModelKey
    conversation: str
    window: Window | None
    ratio: float
    facts: Facts
    is_measured: bool  # the ratio comes from this very conversation

    @property
    def capacity(self) -> Capacity | None:
        return Capacity(self.window.tokens, self.window.input_limit, self.ratio) if self.window else None


class Capacities:
    """Lives on the event loop."""

    def __init__(self, database: Database, writer: Writer, learned_seconds: float) -> None:
        self._database, self._writer, self._learned_seconds = database, writer, learned_seconds
        self._facts = LRUCache[ModelKey, tuple[Facts, float]](4096)
        # Tokenizers differ by language and by kind of text, so a conversation's own figure comes first.
        self._ratios = LRUCache[tuple[ModelKey, str], float](65_536)

    async def size_up(self, key: ModelKey, conversation: str, configured: int | None, found: Window | None) -> Sizing:
        facts, read_at = self._facts.get(key, (Facts(), 0.0))
        if (now := time.time()) - read_at > _REREAD_SECONDS:
            facts = await self._reread(key, facts, is_first=not read_at)
        if configured:
            found = Window(configured, "config")
        elif facts.window and now < facts.window_expires:
            found = Window(facts.window, "learned")
        own = self._ratios.get((key, conversation))
        return Sizing(key, conversation, found, own or facts.ratio or 1.0, facts, own is not None)

    def after_usage(
        self, sizing: Sizing, estimate: int, reported: int, *, partial: bool, may_truncate: bool, may_add: bool = False
    ) -> Sizing:
        """`may_add`: the request lets the provider run tools, whose results it counts as input."""
        if estimate < MIN_SAMPLE_TOKENS or reported <= 0:
            return sizing
        is_short = sizing.window and estimate < _TELLING_SHARE * sizing.window.tokens
        is_doubtful = reported > estimate * (sizing.ratio if is_short or may_add else _USUAL_RATIO)
        if is_doubtful and not may_truncate:
            return sizing  # if it was the tokenizer, an overflow will say so
        # A lower count may mean that the upstream dropped text.
        floor = 1.0 if may_truncate or not sizing.window or estimate > sizing.window.tokens else _MIN_RATIO
        ratio = min(max(reported / estimate, floor), _MAX_PARTIAL_RATIO if partial else _MAX_RATIO)
        if may_truncate and sizing.is_measured:
            ratio = max(ratio, 0.98 * sizing.ratio)
        return self._with_ratio(sizing, ratio, partial=partial, for_model=True)

    def after_overflow(self, sizing: Sizing, overflow: Overflow, estimate: int, reply: int, *, partial: bool) -> Sizing:
        """Afterwards, the request that was refused no longer counts as fitting."""
        if overflow.window and overflow.window < _MIN_WINDOW:
            return sizing
        if overflow.prompt_tokens and estimate >= MIN_SAMPLE_TOKENS:
            ratio = min(max(overflow.prompt_tokens / estimate, _MIN_RATIO), _MAX_RATIO)
            sizing = self._with_ratio(sizing, ratio, partial=partial, for_model=True)
        source = sizing.window.source if sizing.window else "unknown"
        refused = estimate * sizing.ratio + reply
        if overflow.window and source != "config":
            is_news = not sizing.window or sizing.window.tokens != overflow.window
            sizing = self._with_window(sizing, overflow.window, is_guess=False) if is_news else sizing
        elif source in ("unknown", "catalog") or (source == "learned" and sizing.facts.window_is_guess):
            ceiling = min(refused, sizing.window.tokens) if sizing.window else refused
            guess = max([0.75 * ceiling, *(size for size in _COMMON_WINDOWS if size < ceiling)])
            if guess < _MIN_WINDOW:
                return sizing
            # A file that we cannot count says nothing about the window for other requests.
            once = replace(
                sizing, window=Window(int(guess), "learned"), facts=replace(sizing.facts, window_is_guess=True)
            )
            sizing = once if partial else self._with_window(sizing, int(guess), is_guess=True)
        if sizing.window and refused <= sizing.window.tokens:
            # The window is not in doubt, so our count was too low.
            shortfall = sizing.window.tokens / overflow.window if overflow.window else 1
            least = (sizing.window.tokens - reply) / max(estimate, 1)
            ratio = max(sizing.ratio * max(shortfall, 1.1), min(least, 1.5 * sizing.ratio))
            sizing = self._with_ratio(sizing, min(ratio, _MAX_RATIO), partial=partial, for_model=False)
        return sizing

    async def _reread(self, key: ModelKey, held: Facts, *, is_first: bool) -> Facts:
        if not is_first:
            self._facts[key] = held, time.time()  # other requests go on with these meanwhile
        before = self._facts.get(key)
        stored = await asyncio.to_thread(read_facts, self._database, key)
        if (latest := self._facts.get(key)) is None or latest is before:
            latest = self._facts[key] = stored or held, time.time()
        return latest[0]

    def _write(self, key: ModelKey, facts: Facts, changes: dict[str, Any]) -> None:
        """Keeps what another replica has learned since we last read."""
        write_facts(self._database, key, replace(read_facts(self._database, key) or facts, **changes))

    def _with_ratio(self, sizing: Sizing, ratio: float, *, partial: bool, for_model: bool) -> Sizing:
        # More than that is a file that we cannot count, and which the next request may not hold.
        if not partial or ratio <= _MAX_PARTIAL_RATIO:
            self._ratios[sizing.key, sizing.conversation] = ratio
        sizing = replace(sizing, ratio=ratio, is_measured=True)
        if for_model and not partial and abs(ratio / (sizing.facts.ratio or 1.0) - 1) > 0.03:
            return self._with_facts(sizing, ratio=ratio)
        return sizing

    def _with_window(self, sizing: Sizing, window: int, *, is_guess: bool) -> Sizing:
        expires = time.time() + self._learned_seconds
        sizing = replace(sizing, window=Window(window, "learned"))
        return self._with_facts(sizing, window=window, window_is_guess=is_guess, window_expires=expires)

    def _with_facts(self, sizing: Sizing, **changes: Any) -> Sizing:
        facts = replace(self._facts.get(sizing.key, (sizing.facts,))[0], **changes)
        self._facts[sizing.key] = facts, time.time()
        self._writer.submit(self._write, sizing.key, facts, changes)
        return replace(sizing, facts=facts)
