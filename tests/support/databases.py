"""The database that a test runs on."""

import pytest


@pytest.fixture
def storage():
    """The `storage` settings of an empty database."""
    return {}
