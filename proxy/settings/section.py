"""What all groups of settings share."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator
from pydantic_settings import NoDecode

from proxy.settings.address import Address


def _split(value: object) -> object:
    return [word.strip() for word in value.split(",") if word.strip()] if isinstance(value, str) else value


Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0)]
WindowSize = Annotated[int, Field(ge=256)]
Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


Url = Annotated[Address, NoDecode, PlainValidator(lambda v: v if isinstance(v, Address) else Address.parse(str(v)))]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)
