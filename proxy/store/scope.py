"""Whose data a row is."""

from typing import NamedTuple

# The rows of the conversation with this name belong to memories, and never expire.
LASTING = "memories"


class Scope(NamedTuple):
    owner: str  # the tenant and user: no lookup ever crosses owners
    conversation: str  # only for expiry and reports, never for finding a fold
