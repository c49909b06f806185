"""Long-term memory."""

from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from proxy.settings.models import ModelChoice
from proxy.settings.section import Count, Share


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError) as error:
        raise ValueError(f"{name!r} is not a time zone. Use a name such as Europe/Berlin or UTC") from error
    return name


class MemorySettings(ModelChoice):
    """Long-term memory, for requests that name a user. Its model is the writer unless one is set here."""

    enabled: bool = True
    """With false, chats neither teach nor receive memories. Stored ones can still be listed and deleted."""
    learn: bool = True
    """With false, no model reads chats, and memories come only from the API and the commands."""
    time_zone: Annotated[str, AfterValidator(_known_zone)] | None = None
    """The zone in which times are shown and "yesterday" is resolved. By default, the machine's."""
    max_per_user: Count = 20_000
    """A user with so many memories cannot add another."""
    max_characters: Annotated[int, Field(ge=100)] = 4000
    """The longest memory."""

    recall_tokens: Annotated[int, Field(ge=64)] = 1200
    """The most that memories add to a prompt."""
    recall_share: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    """The most that they take of the model's window."""
    recall_count: Count = 6
    """The most memories recalled for one turn, besides standing preferences."""
    recall_similarity: Share = 0.3
    """A memory that shares no word with the turn is recalled from this similarity."""
    preloaded_vectors: Annotated[int, Field(ge=0)] = 500
    """A user's first request loads the vectors of so many recent memories. The rest follow in the background."""

    context_messages: Count = 6
    """How many of the last messages the model reads. It learns only from the user's newest."""
    paste_characters: Count = 2000
    """A longer message counts as a pasted document, and teaches nothing."""
    facts_per_turn: Count = 5
    """The most memories learned from one turn."""
    neighbours: Count = 5
    """How many stored memories a new fact is compared with."""
    neighbour_similarity: Share = 0.6
    """From this similarity, the model decides whether a new fact updates a stored one."""
    duplicate_similarity: Share = 0.9
    """Above this similarity a fact is a duplicate, unless its numbers, names or negation differ."""

    merge_after: Count = 10
    """Related memories are merged after so many new ones."""
    merge_size: Annotated[int, Field(ge=2)] = 3
    """The fewest memories that are merged into one."""
    merge_similarity: Share = 0.65
    """How alike they must be."""
    merge_age_days: Annotated[float, Field(ge=0)] = 3
    """How old they must be."""
