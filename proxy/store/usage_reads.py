"""Queries over usage records. Each follows an index or reads running sums, so none slows as records pile up."""

import math
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, Table, func, select, true, tuple_

from proxy.store.scope import Scope
from proxy.store.tables.usage import ALL, usage_conversations, usage_hours, usage_requests, usage_work
from proxy.store.usage_sample import Counts, Figures, Sample, WorkCounts

_decode = msgspec.msgpack.Decoder(Figures).decode


class Overview(NamedTuple):
    latest: Sample
    counts: Counts


class WorkSum(NamedTuple):
    kind: str
    what: str
    failure: str
    last_at: float
    counts: WorkCounts


class UsageReads:
    """All that one owner may see, or with ALL, everything."""

    def __init__(self, connection: Connection, owner: str) -> None:
        self._connection, self._owner = connection, owner

    def request(self, request_id: str) -> Sample | None:
        query = select(usage_requests).where(usage_requests.c.id == request_id, self._owns(usage_requests))
        return next(map(_sample, self._connection.execute(query).all()), None)

    def requests(self, scope: Scope, limit: int, after: Sample | None = None, *, tasks: bool) -> list[Sample]:
        """Newest first."""
        c = usage_requests.c
        query = select(usage_requests).filter_by(**scope._asdict()).where(true() if tasks else ~c.is_task)
        if after:
            query = query.where(c.at <= after.at, tuple_(c.at, c.id) < (after.at, after.id))
        return list(map(_sample, self._connection.execute(query.order_by(c.at.desc(), c.id.desc()).limit(limit))))

    def conversation(self, conversation: str) -> Overview | None:
        return next(iter(self._overviews(usage_conversations.c.conversation == conversation, 1)), None)

    def conversations(self, limit: int, after: Sample | None = None) -> list[Overview]:
        """The most recently used first."""
        c = usage_conversations.c
        if not after:
            return self._overviews(true(), limit)
        older = tuple_(c.at, c.conversation) < (after.at, after.conversation)
        return self._overviews((c.at <= after.at) & older, limit)

    def hours(self, start: int, end: int) -> list[tuple[int, Counts]]:
        c = usage_hours.c
        query = select(c.at, *c[Counts._fields]).where(c.owner == self._owner, c.at >= start, c.at < end)
        return [(at, Counts(*counts)) for at, *counts in self._connection.execute(query)]

    def work(self, scope: Scope, start: float = 0, end: float = math.inf) -> list[WorkSum]:
        c = usage_work.c
        name, sums = (c.kind, c.what, c.failure), map(func.sum, c[WorkCounts._fields])
        query = select(*name, func.max(c.last_at), *sums).filter_by(**scope._asdict()).where(c.at >= start, c.at < end)
        return [
            WorkSum(kind, what, failure, last_at, WorkCounts(*map(int, counts)))
            for kind, what, failure, last_at, *counts in self._connection.execute(query.group_by(*name).order_by(*name))
        ]

    def work_in_hours(self, start: int, end: int) -> list[WorkSum]:
        return self.work(Scope(self._owner, ALL), start, end)

    def work_of(self, sample: Sample) -> list[WorkSum]:
        """What was done for the conversation from this turn's start to the next one's."""
        if sample.is_task:
            return []
        c, scope = usage_requests.c, Scope(sample.owner, sample.conversation)
        later = select(c.at).filter_by(**scope._asdict()).where(c.at > sample.at, ~c.is_task).order_by(c.at).limit(1)
        return self.work(scope, sample.at, self._connection.scalar(later) or math.inf)

    def _overviews(self, condition: ColumnElement[bool], limit: int) -> list[Overview]:
        c, width = usage_conversations.c, len(usage_requests.c)
        query = (
            select(usage_requests, *c[Counts._fields])
            .join_from(usage_conversations, usage_requests, usage_requests.c.id == c.latest)
            .where(condition, self._owns(usage_conversations))
            .order_by(c.at.desc(), c.conversation.desc())
            .limit(limit)
        )
        return [Overview(_sample(row), Counts(*row[width:])) for row in self._connection.execute(query)]

    def _owns(self, table: Table) -> ColumnElement[bool]:
        return true() if self._owner == ALL else table.c.owner == self._owner


def _sample(row: Row[*tuple[object, ...]]) -> Sample:
    return Sample(row.id, row.owner, row.conversation, row.at, row.is_task, _decode(row.figures))
