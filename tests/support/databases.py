"""The database that a test runs on: SQLite, or a fresh PostgreSQL schema when TEST_POSTGRES_URL is set."""

import os
import uuid

import psycopg
import pytest
from sqlalchemy import make_url

from proxy.settings.schema import Settings
from proxy.store.database import Database

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL")


@pytest.fixture
def postgres_url():
    """The URL of an empty PostgreSQL schema."""
    if not POSTGRES_URL:
        pytest.skip("TEST_POSTGRES_URL is not set")
    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES_URL, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {schema}")
        url = make_url(POSTGRES_URL).update_query_dict({"options": f"-csearch_path={schema}"})
        yield url.render_as_string(hide_password=False)
        admin.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(autouse=True)
def storage(request):
    """The `storage` settings of an empty database. Always used, so that it outlasts the test's servers."""
    return {"url": request.getfixturevalue("postgres_url")} if POSTGRES_URL else {}


@pytest.fixture
def database(storage, tmp_path):
    """The same database that the test's proxies use."""
    yield (database := Database(Settings(data_dir=tmp_path / "data", storage=storage)))
    database.close()
