"""What all tables share. Changing a table takes a migration.

Expiry and forgetting go by column names: `owner`, `conversation`, and `used` for rows that expire.
"""

from sqlalchemy import Boolean, Column, Double, LargeBinary, MetaData, String, Table

metadata = MetaData()

secrets = Table(
    "secrets",
    metadata,
    Column("name", String, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

claims = Table(
    "claims",
    metadata,
    Column("owner", String, primary_key=True),
    Column("work", String, primary_key=True),
    Column("until", Double, nullable=False),
    Column("used", Double, nullable=False, index=True),
)

# When each conversation was last used. While its row is here and fresh, none of its other rows expires.
conversations = Table(
    "conversations",
    metadata,
    Column("owner", String, primary_key=True),
    Column("conversation", String, primary_key=True),
    Column("is_temporary", Boolean, nullable=False),
    Column("used", Double, nullable=False, index=True),
)

# Tells every running proxy to empty its caches. The target is a conversation, or "" for all of the owner's data.
forgettings = Table(
    "forgettings",
    metadata,
    Column("owner", String, primary_key=True),
    Column("target", String, primary_key=True),
    Column("used", Double, nullable=False, index=True),
)
