"""One round of writing for one conversation: every range that is due, as far as its account allows."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from proxy.access.identity import Caller
from proxy.conversation.history import Conversation
from proxy.conversation.layout import Summary
from proxy.exchange.activity import Activity, Note
from proxy.exchange.lull import Lull
from proxy.models.helper import Helper
from proxy.models.job import CallFailed
from proxy.planner.selection import Count
from proxy.planner.tiers import Allowance
from proxy.settings.schema import Settings
from proxy.store import summaries as store
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.summaries.bill import Bill
from proxy.summaries.checks import fault_of
from proxy.summaries.jobs import job_for, texts_in
from proxy.summaries.ranges import Sizes, next_blocks, next_micro
from proxy.summaries.source import source_of

# The call was paid for, and another would end the same way. Any other failure leaves the range for a later request.
_FINAL = ("cut_off", "empty")
# A writer whose latest blocks were all thrown away is tried only now and then, until one is kept.
_FAILURES, _SKIPPED = 3, 4


@dataclass(frozen=True)
class Round:
    settings: Settings
    database: Database
    note: Note
    helper: Helper
    caller: Caller
    scope: Scope
    conversation: Conversation
    budget: int
    window: int  # the request's, for a writer whose own is unknown
    count: Count
    lull: Lull

    async def run(self) -> int:
        """Returns the tokens to come before more is due. Raises CallFailed or OverBudget."""
        planner = self.settings.planner
        sizes = Sizes.of(self.budget, await self.helper.find_window() or self.window, planner)
        if not sizes.is_workable or (paid := await asyncio.to_thread(self._paid)) is None:
            return sizes.raw // 4
        blocks, to_come = await asyncio.to_thread(next_blocks, self.conversation, paid, sizes, planner)
        for block in blocks:
            failed_at = _end_of_failures(paid)
            if not failed_at or self.conversation.tokens(failed_at, block.start) >= _SKIPPED * sizes.source:
                paid += await self._write([block], sizes)
        wants_micro = blocks and not _end_of_failures(paid)
        if wants_micro and (batch := await asyncio.to_thread(next_micro, self.conversation, paid, sizes, planner)):
            await self._write(batch, sizes)
        return to_come

    def _paid(self) -> list[Summary] | None:
        return store.find(self.database, self.scope.owner, self.conversation, self.count)

    async def _write(self, ranges: Sequence[Allowance], sizes: Sizes) -> list[Summary]:
        await self.lull.wait()
        sources = await asyncio.to_thread(self._sources, ranges, sizes)
        bill = Bill(self.database, self.scope, self.settings.summaries.spend_share, self.count)
        answer, failure = "", None
        try:
            answer = await bill.complete(self.helper, job_for(ranges, sources))
        except CallFailed as error:
            if (failure := error.code) == "refused":
                return []  # a filter may object to this range alone
            if failure not in _FINAL:
                raise
        return await asyncio.to_thread(self._keep, ranges, sources, answer, failure)

    def _sources(self, ranges: Sequence[Allowance], sizes: Sizes) -> list[str]:
        return [source_of(self.conversation.items[start:end], sizes.source, self.count) for start, end, _ in ranges]

    def _keep(self, ranges: Sequence[Allowance], sources: list[str], answer: str, failure: str | None) -> list[Summary]:
        kept = []
        for (start, end, _), source, text in zip(ranges, sources, texts_in(answer, ranges), strict=True):
            fault = failure or fault_of(text, source)
            kept.append(Summary(start, end, "", 0) if fault else Summary(start, end, text, self.count(text)))
            self.note(
                Activity(self.caller, self.scope.conversation, "summary", "discarded" if fault else "written", fault)
            )
        store.save(self.database, self.scope, [(self.conversation.items[s.start : s.end], s.text) for s in kept])
        return kept


def _end_of_failures(paid: Sequence[Summary]) -> int | None:
    latest = sorted((s for s in paid if s.end - s.start > 1), key=lambda summary: summary.end)[-_FAILURES:]
    return latest[-1].end if len(latest) == _FAILURES and not any(summary.text for summary in latest) else None
