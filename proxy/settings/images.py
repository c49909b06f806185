"""How images reach the model."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from proxy.settings.models import ModelChoice
from proxy.settings.section import Seconds

Mode = Annotated[Literal["auto", "direct", "text", "retrieval"], BeforeValidator(lambda v: str(v).strip().lower())]


class ImageSettings(ModelChoice):
    """How images reach the model. `url`, `model` and `key` name the vision model that describes them."""

    enabled: bool = True
    """With false, images are only counted: none is checked, described, replaced or brought back."""
    mode: Mode = "auto"
    """The default, "auto", chooses for each model. "direct" sends images as they are until they are folded, "text"
    always sends a description instead, and "retrieval" brings folded images back but describes none."""
    wait: Seconds = 60
    """The seconds that a request to a text-only model waits for the description of its newest image."""
    description_tokens: Annotated[int, Field(ge=100, le=8000)] = 600
    """The longest description. Raise it for pages of text."""
    recall_margin: Annotated[float, Field(ge=0)] = 3.0
    """How much better than small talk a question must match an old image to bring it back, in standard deviations."""

    @property
    def describes(self) -> bool:
        return self.mode in ("auto", "text")
