"""Where data is kept, and for how long."""

from typing import Annotated

from pydantic import Field

from proxy.settings.section import Section


class StorageSettings(Section):
    """The database."""

    keep_days: Annotated[float, Field(gt=0)] = 30
    """Conversation text is deleted so many days after its last use."""
