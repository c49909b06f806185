"""What all tables share. Changing a table takes a migration.

Expiry and forgetting go by column names: `owner`, `conversation`, and `used` for rows that expire.
"""

from sqlalchemy import Column, Double, LargeBinary, MetaData, String, Table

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
