"""Charges one call to its conversation's account: each try beforehand, at the most that it can cost."""

import asyncio
from dataclasses import dataclass, replace

from proxy.models.helper import Helper
from proxy.models.job import Job
from proxy.planner.selection import Count
from proxy.store import summaries as store
from proxy.store.database import Database
from proxy.store.scope import Scope

# What a provider's chat template adds to a prompt.
_FRAMING = 40


class OverBudget(Exception):
    def __init__(self, tokens: int) -> None:
        self.tokens = tokens


@dataclass(frozen=True)
class Bill:
    database: Database
    scope: Scope
    share: float
    count: Count

    async def complete(self, helper: Helper, job: Job) -> str:
        """Raises CallFailed or OverBudget."""
        one_try = await asyncio.to_thread(self.count, job.prompt) + _FRAMING + job.max_tokens
        spent: list[int] = []
        charged = 0

        async def charge() -> None:
            nonlocal charged
            most = sum(spent) + one_try + helper.thinking_tokens
            if not await asyncio.to_thread(store.reserve, self.database, self.scope, most - charged, self.share):
                raise OverBudget(most)
            charged = most

        try:
            return await helper.complete(replace(job, before_try=charge, on_spent=spent.append))
        finally:
            if charged:
                await asyncio.to_thread(store.settle, self.database, self.scope, sum(spent) - charged)
