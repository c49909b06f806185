"""Decides when a conversation's summaries are written, and finds them for its folds."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache

from proxy.caches import drop
from proxy.conversation.layout import Summary
from proxy.exchange.activity import Note
from proxy.exchange.exchange import Exchange
from proxy.exchange.lull import Lull
from proxy.models.calls import CallFailed, ModelCalls
from proxy.planner.budget import budget_for
from proxy.settings.schema import Settings
from proxy.store import summaries as store
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.summaries.bill import OverBudget
from proxy.summaries.claim import claimed
from proxy.summaries.round import Round


@dataclass(slots=True)
class _Progress:
    """Spares most requests a visit to the database. Losing it only delays summaries."""

    mark: store.Mark | None = None
    goes_on: bool = False
    forwarded: int = 0  # since the last visit
    enough_forwarded: float = 0  # to pay for the next call
    nothing_due: range = range(0)  # sizes of the conversation
    latest: Round | None = None


@dataclass(frozen=True)
class _Task:
    scope: Scope


class Summaries:
    def __init__(self, settings: Settings, database: Database, calls: ModelCalls, lull: Lull, note: Note) -> None:
        self._lull = lull
        self._settings, self._database, self._calls, self._note = settings, database, calls, note
        self._is_writing = bool(
            settings.writer.enabled and settings.summaries.enabled and settings.summaries.spend_share
        )
        self._progress, self._lock = LRUCache[Scope, _Progress](65_536), threading.Lock()

    def ready(self, exchange: Exchange) -> Sequence[Summary]:
        """The summaries of this very history. Called in a worker thread, when a fold is made."""
        if not self._settings.summaries.enabled:
            return ()
        request = exchange.request
        paid = store.find(self._database, exchange.scope.owner, request.conversation, request.meter.tokenizer.count)
        return [summary for summary in paid or () if summary.text]

    def after(self, exchange: Exchange) -> None:
        """Called on the event loop after each accepted request, so it must be quick."""
        report, conversation = exchange.report, exchange.request.conversation
        if not self._is_writing or exchange.client.is_task or report.has_unseen_history or not len(conversation):
            return
        with self._lock:
            progress = self._progress.setdefault(exchange.scope, _Progress())
        progress.forwarded += (report.reply.usage and report.reply.usage.input_tokens) or report.breakdown.total
        progress.goes_on = bool(progress.mark and progress.mark.is_passed_by(conversation))
        progress.mark = store.Mark.at(conversation, conversation.newest)
        if conversation.tokens() in progress.nothing_due or progress.forwarded < progress.enough_forwarded:
            return
        if due := self._round(exchange):
            # A task that is under way takes up the newer history when it is done.
            task = _Task(exchange.scope)
            if self._calls.spawn(task, partial(self._work, progress)) or self._calls.is_running(task):
                progress.latest = due

    def forget(self, owner: str) -> None:
        """Drops what is held in memory for an owner whose rows are being deleted."""
        self._calls.cancel(lambda task: isinstance(task, _Task) and task.scope.owner == owner)
        with self._lock:
            drop(self._progress, lambda scope: scope.owner == owner)

    def _round(self, exchange: Exchange) -> Round | None:
        settings, capacity, decision = self._settings, exchange.capacity, exchange.decision
        if not capacity or not decision:
            return None
        request = decision.request
        budget = budget_for(capacity, request.fixed_tokens, request.reply_limit, settings.planner).limit
        if request.conversation.tokens() < settings.summaries.start_at * budget:
            return None
        helper = self._calls.helper(exchange, settings.writer)
        if not helper or not helper.is_available:
            return None
        parts = settings, self._database, self._note, helper, exchange.caller, exchange.scope, request.conversation
        return Round(*parts, budget, capacity.window, request.meter.tokenizer.count, self._lull)

    async def _work(self, progress: _Progress) -> None:
        try:
            while progress.latest:
                await self._lull.wait()
                due, progress.latest = progress.latest, None
                await self._visit(due, progress)
        finally:
            progress.latest = None  # it holds a key

    async def _visit(self, due: Round, progress: _Progress) -> None:
        conversation, settings = due.conversation, self._settings.summaries
        forwarded, goes_on, progress.forwarded, progress.enough_forwarded = progress.forwarded, progress.goes_on, 0, 0
        mark = store.Mark.at(conversation, conversation.newest)
        account = await asyncio.to_thread(store.visit, self._database, due.scope, forwarded, mark)
        if not account or not (goes_on or account.mark.is_passed_by(conversation)):
            return
        async with claimed(self._database, due.scope, settings.claim_seconds) as is_ours:
            try:
                if is_ours:
                    progress.nothing_due = range(conversation.tokens(), conversation.tokens() + await due.run())
            except OverBudget as call:
                progress.enough_forwarded = (account.spent + call.tokens) / settings.spend_share - account.forwarded
            except CallFailed:
                progress.latest = None
