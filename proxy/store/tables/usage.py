"""Usage records. They expire by `at`, not by `used`: going on with a chat does not keep its old numbers."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, LargeBinary, String, Table

from proxy.store.tables.base import metadata
from proxy.store.usage_sample import Counts, WorkCounts

ALL = "*"  # in place of an owner or a conversation, on a row that sums them all
HOUR = 3600


def _counters(names: tuple[str, ...]) -> list[Column[int]]:
    return [Column(name, BigInteger, nullable=False) for name in names]


usage_requests = Table(
    "usage_requests",
    metadata,
    Column("id", String, primary_key=True),
    Column("owner", String, nullable=False),
    Column("conversation", String, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("is_task", Boolean, nullable=False),
    Column("figures", LargeBinary, nullable=False),
    Index("ix_usage_requests_conversation", "owner", "conversation", "at"),
)

# A conversation's id is made from its owner's, so it is unique alone.
usage_conversations = Table(
    "usage_conversations",
    metadata,
    Column("conversation", String, primary_key=True),
    Column("owner", String, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("latest", String, nullable=False),
    *_counters(Counts._fields),
    Index("ix_usage_conversations_owner", "owner", "at"),
)

usage_hours = Table(
    "usage_hours",
    metadata,
    Column("owner", String, primary_key=True),
    Column("at", BigInteger, primary_key=True, index=True),
    *_counters(Counts._fields),
)

# What contextfold did by itself: each event under its conversation, and each hour's sum under ALL.
usage_work = Table(
    "usage_work",
    metadata,
    Column("owner", String, primary_key=True),
    Column("conversation", String, primary_key=True),
    Column("at", Double, primary_key=True, index=True),
    Column("kind", String, primary_key=True),
    Column("what", String, primary_key=True),
    Column("failure", String, primary_key=True),
    Column("last_at", Double, nullable=False),
    *_counters(WorkCounts._fields),
)
