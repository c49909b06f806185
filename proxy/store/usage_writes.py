"""Adds batches of usage records with their running sums, and deletes old ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import attrgetter

import msgspec
from sqlalchemy import Connection, Table, delete, select

from proxy.store.batches import batches
from proxy.store.tables.usage import ALL, HOUR, usage_conversations, usage_hours, usage_requests, usage_work
from proxy.store.usage_sample import Counts, Sample, Work, WorkCounts

_ROWS_PER_DELETE = 2000
_encode = msgspec.msgpack.Encoder().encode
_TIME = attrgetter("at")
Row = tuple[object, ...]


def _merging(table: Table, counters: Iterable[str], by: str = "", newest: Iterable[str] = ()) -> str:
    """A conflict clause that adds counters, and takes the `newest` columns from the row that is later `by` one."""
    old = table.name
    changes = [f"{name} = {old}.{name} + excluded.{name}" for name in counters] + [
        f"{name} = CASE WHEN excluded.{by} > {old}.{by} THEN excluded.{name} ELSE {old}.{name} END" for name in newest
    ]
    return f"ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET {', '.join(changes)}"


_ON_CONFLICT = {
    usage_requests: "ON CONFLICT DO NOTHING",
    usage_conversations: _merging(usage_conversations, Counts._fields, "at", ("at", "latest")),
    usage_hours: _merging(usage_hours, Counts._fields),
    usage_work: _merging(usage_work, WorkCounts._fields, "last_at", ("last_at",)),
}


def add_samples(connection: Connection, samples: Sequence[Sample]) -> None:
    samples = _of_accepted_owners(connection, _unseen(connection, samples))
    turns: dict[str, list[tuple[Sample, tuple[int, ...]]]] = defaultdict(list)
    hours: dict[tuple[str, int], list[tuple[int, ...]]] = defaultdict(list)
    for sample in samples:
        counts, hour = sample.counts(), _hour(sample.at)
        hours[sample.owner, hour].append(counts)
        hours[ALL, hour].append(counts)
        if not sample.is_task:
            turns[sample.conversation].append((sample, counts))
    records = [(s.id, s.owner, s.conversation, s.at, s.is_task, _encode(s.figures)) for s in samples]
    _add(connection, usage_requests, records)
    _add(connection, usage_conversations, list(map(_conversation_row, turns.values())))
    _add(connection, usage_hours, [(*key, *_summed(counts)) for key, counts in hours.items()])


def add_work(connection: Connection, events: Sequence[Work]) -> None:
    groups: dict[Row, list[Work]] = defaultdict(list)
    for event in events:
        name, hour = (event.kind, event.what, event.failure), _hour(event.at)
        for place in ((event.owner, event.conversation, event.at), (event.owner, ALL, hour), (ALL, ALL, hour)):
            groups[*place, *name].append(event)
    rows = [(*key, max(e.at for e in group), *_summed([e.counts for e in group])) for key, group in groups.items()]
    _add(connection, usage_work, rows)


def overflow_time(connection: Connection, max_records: int) -> float:
    """Records up to this time are beyond the limit."""
    at = usage_requests.c.at
    return connection.scalar(select(at).order_by(at.desc()).offset(max_records).limit(1)) or 0


def delete_some(connection: Connection, records_until: float, totals_until: float) -> bool:
    """One short step, so that other writers get their turn. True while more is left."""
    old = (
        (usage_conversations, usage_conversations.c.at <= records_until),
        (usage_requests, usage_requests.c.at <= records_until),
        (usage_work, (usage_work.c.at <= records_until) & (usage_work.c.conversation != ALL)),
        (usage_work, usage_work.c.at <= totals_until - HOUR),
        (usage_hours, usage_hours.c.at <= int(totals_until) - HOUR),
    )
    for table, is_old in old:
        at = table.c.at
        step = connection.scalar(select(at).where(is_old).order_by(at).offset(_ROWS_PER_DELETE).limit(1))
        connection.execute(delete(table).where(is_old if step is None else is_old & (at <= step)))
        if step is not None:
            return True
    return False


def _unseen(connection: Connection, samples: Sequence[Sample]) -> list[Sample]:
    """A batch is sent again when the answer to its commit was lost."""
    by_id = {sample.id: sample for sample in samples}
    query = f"SELECT id FROM {usage_requests.name} WHERE id IN {_marks(connection, len(by_id))}"
    for stored in connection.exec_driver_sql(query, tuple(by_id)).scalars().all():
        del by_id[stored]
    return list(by_id.values())


def _of_accepted_owners(connection: Connection, samples: list[Sample]) -> list[Sample]:
    """Anyone can make a request fail, so failures are kept only for those whom we know or a provider has served."""
    known = {sample.owner for sample in samples if sample.has_client_key or sample.is_accepted}
    strangers = {sample.owner for sample in samples} - known
    if strangers:
        served = usage_hours.c.owner.in_(strangers) & (usage_hours.c.sent_tokens > 0)
        strangers -= set(connection.scalars(select(usage_hours.c.owner).where(served).distinct()))
    return [sample for sample in samples if sample.owner not in strangers]


def _conversation_row(turns: list[tuple[Sample, tuple[int, ...]]]) -> Row:
    samples, counts = zip(*turns, strict=True)
    latest = max(samples, key=_TIME)
    return latest.conversation, latest.owner, latest.at, latest.id, *_summed(counts)


def _summed(rows: Sequence[tuple[int, ...]]) -> Iterable[int]:
    return rows[0] if len(rows) == 1 else map(sum, zip(*rows, strict=True))


def _hour(at: float) -> int:
    return int(at) // HOUR * HOUR


def _marks(connection: Connection, count: int) -> str:
    """Placeholders for the driver itself. SQLAlchemy's own would cost more for each value than storing it does."""
    return f"({','.join(['?' if connection.dialect.paramstyle == 'qmark' else '%s'] * count)})"


def _add(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Many rows to a statement: `executemany` waits for the interpreter after each row, holding the write lock."""
    rows = sorted(rows)  # replicas that lock rows in one order cannot deadlock
    head, values = f"INSERT INTO {table.name} ({', '.join(table.c.keys())})", _marks(connection, len(table.c))
    for some in batches(rows):
        statement = f"{head} VALUES {','.join([values] * len(some))} {_ON_CONFLICT[table]}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))
