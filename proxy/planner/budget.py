"""How many tokens the conversation may take."""

from dataclasses import dataclass

from proxy.settings.planner import PlannerSettings

# A fold is replayed under a budget within this factor of its own.
_LIKE = 1.3


@dataclass(frozen=True)
class Capacity:
    window: int
    input_limit: int | None = None
    ratio: float = 1.0  # the provider's tokens for each of ours


@dataclass(frozen=True)
class Budget:
    """In our tokens, with the system prompt and tools already taken off."""

    limit: int  # never exceeded
    target: int  # a fresh fold with its insert stays under this
    level: int  # a fresh fold is topped up to this, which leaves headroom
    nominal: int  # the limit without the ratio, which moves from turn to turn
    reply: int

    def is_like(self, nominal: int) -> bool:
        return nominal / _LIKE <= self.nominal <= nominal * _LIKE


def budget_for(
    capacity: Capacity, fixed: int, reply_limit: int | None, settings: PlannerSettings, reserved: int = 0
) -> Budget:
    """`reserved` is kept free for additions. It comes and goes, so it does not count towards the nominal budget."""
    window = capacity.window
    usual = min(max(int(window * settings.reply_share), settings.reply_min), settings.reply_max, window // 6)
    reply = reply_limit or usual
    prompt = min(window * settings.safety - reply, (capacity.input_limit or window) * settings.safety)
    limit = int(prompt / capacity.ratio) - fixed
    limit -= min(reserved, max(limit, 0) // 3)
    # Where the fixed parts fill most of the window, the target would leave the conversation nothing.
    target = min(limit, max(int(window * settings.target / capacity.ratio) - fixed, int(limit * settings.target)))
    return Budget(limit, target, int(target * (1 - settings.headroom)), int(prompt) - fixed, reply)
