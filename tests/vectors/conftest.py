import pytest
from support.embeddings import Embeddings

from proxy.settings.schema import Settings
from proxy.vectors import standby
from proxy.vectors.service import Vectors


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(standby, "FIRST_RETRY_SECONDS", 0.05)


@pytest.fixture
def embeddings(stopping):
    return stopping(Embeddings())


@pytest.fixture
def notes():
    return []


@pytest.fixture
def start_vectors(database, notes):
    """Each service of one test has the same database, as after a restart."""
    started = []

    def start(**settings):
        started.append(Vectors(Settings(vectors={"query_ms": 60_000} | settings), database, notes.append))
        started[-1].start()
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def vectors(start_vectors, embeddings):
    return start_vectors(**embeddings.settings())
