import pytest
from support.embeddings import Embeddings
from support.memories import Model, Person


@pytest.fixture
def model(provider):
    return Model(provider)


@pytest.fixture
def embeddings(stopping):
    return stopping(Embeddings())


@pytest.fixture
def start_learning(start_proxy, model):
    """A proxy whose memory model is scripted, and its user."""
    return lambda vectors=None, **memory: Person(
        start_proxy(writer={"enabled": True}, memory=memory, vectors=vectors or {"enabled": False})
    )


@pytest.fixture
def ann(start_learning):
    return start_learning()
